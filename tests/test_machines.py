"""Ray and torchrun, for real, on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch
from helpers import TINY, tree

from synth_backend.compose.paste import paste
from synth_backend.compose.site import Site
from synth_backend.errors import InputError
from synth_backend.flames.render import render_library
from synth_backend.parallel import parallel_map
from synth_backend.refine.pairs.make import make_pairs
from synth_backend.training.weights import read_tensors


def test_a_worker_keeps_its_cache_as_that_fills():
    cache = []

    def fill(_):
        cache.append(b"x" * (200 << 20) if len(cache) < 3 else b"")
        time.sleep(0.5)
        return os.getpid()

    assert len(set(parallel_map(fill, range(14), 2))) <= 2


@pytest.fixture(scope="module")
def cluster():
    """The address of two nodes of one core each."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray on loopback
        Cluster = pytest.importorskip("ray.cluster_utils").Cluster
        patch.setenv("PYTHONPATH", str(Path(__file__).parent.parent))
        node = {"num_cpus": 1, "object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}
        nodes = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
        nodes.add_node(**node)
        yield nodes.address
        nodes.shutdown()


def test_a_cluster_that_loses_a_worker_gives_one_machines_bytes(
    cluster, library, backgrounds, tmp_path
):
    killed, out = [], tmp_path / "cluster"

    def kill_one():
        while not (killed or (out / "manifest.jsonl").exists()):
            busy = []
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    busy += [process] * ("ray::_call" in " ".join(process.cmdline()))
            if len(busy) == 2 and any(out.glob("chunks/*.jsonl")):
                busy[0].kill()
                killed.append(busy[0])
            time.sleep(0.05)

    threading.Thread(target=kill_one, daemon=True).start()
    paste(library, backgrounds, out, count=800, ray=cluster)
    assert killed and tree(out) == tree(paste(library, backgrounds, tmp_path / "alone", count=800))


def test_render_and_pairs_run_on_it_too_and_errors_stay_plain(
    cluster, library, backgrounds, cut_data, tmp_path
):
    for name, where in (("cluster", {"ray": cluster}), ("alone", {"workers": 1})):
        render_library(
            tmp_path / name / "flames", clips=2, frames=2, size=(64, 64), grid=24, **where
        )
        make_pairs(tmp_path / name / "pairs", photos=cut_data, **where)
    assert tree(tmp_path / "cluster") == tree(tmp_path / "alone")
    with pytest.raises(InputError, match="no flame is visible"):
        paste(
            library, backgrounds, tmp_path / "bad", count=4, site=Site((0, 0), 0.002), ray=cluster
        )


def test_nodes_need_the_launch_folder_only_for_relative_paths(
    cluster, library, backgrounds, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    near = paste(library, backgrounds, "near", count=2, ray=cluster)
    monkeypatch.setattr(Path, "cwd", lambda: tmp_path / "only on the laptop")
    assert tree(paste(library, backgrounds, tmp_path / "far", count=2, ray=cluster)) == tree(near)
    with pytest.raises(InputError, match=r"only on the laptop.*give absolute paths"):
        list(parallel_map(Path.touch, [Path("lost")], None, cluster))


def test_a_dead_address_is_refused_at_once(cluster, refused, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*unused.getsockname())
        assert "no Ray cluster" in refused("render", "--out", tmp_path, "--ray", address)


def test_shards_of_pairs_form_one_folder(cut_data, tmp_path):
    whole = make_pairs(tmp_path / "whole", photos=cut_data, workers=1)
    for index in (1, 0):
        make_pairs(tmp_path / "parts", photos=cut_data, shard=(index, 2))
    assert tree(tmp_path / "parts") == tree(whole)


RANK = """
import os, sys, json, torch
from contextlib import suppress
from pathlib import Path
from segmentation.task import SegmentationTask
from segmentation.train import train
from synth_backend.placement.train import PlacementTask, train_placer
from synth_backend.refine.task import RefinementTask
from synth_backend.refine.train import train_refiner
from synth_backend.training.ranks import joined
from synth_backend.training.weights import write_tensors

data, pairs, out, tiny = *map(Path, sys.argv[1:4]), json.loads(sys.argv[4])
jobs = {
    SegmentationTask: lambda **job: train([data], **{**tiny, "model": "maskrcnn", **job}),
    RefinementTask: lambda **job: train_refiner([pairs], method="fgl", device="cpu", **job),
    PlacementTask: lambda **job: train_placer([pairs], device="cpu", **job),
}
with joined(torch.device("cpu")):
    for kind, job in jobs.items():
        seen, step = [], kind.step
        kind.step = lambda *given: seen.append(given[:2]) or step(*given)
        job(out=out / kind.__name__, steps=2, batch=2)
        drawn = [part.sum().item() for _, batch in seen for part in batch]
        state = seen[0][0].network.state_dict()
        write_tensors(out / f"{kind.__name__}-{os.environ['RANK']}", state, {"drawn": drawn})
"""


def test_two_ranks_draw_different_samples_and_end_with_equal_weights(cut_data, tmp_path):
    (tmp_path / "rank.py").write_text(RANK)
    pairs = make_pairs(tmp_path / "pairs", photos=cut_data, workers=1)
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    subprocess.run(
        [*launcher, tmp_path / "rank.py", cut_data, pairs, tmp_path, json.dumps(TINY)],
        check=True,
        timeout=300,
    )
    for task in ("SegmentationTask", "RefinementTask", "PlacementTask"):
        (a, first), (b, second) = (read_tensors(tmp_path / f"{task}-{rank}") for rank in (0, 1))
        assert first["drawn"] != second["drawn"] and all(
            torch.equal(a[name], b[name]) for name in a
        )
        assert read_tensors(tmp_path / task / "weights.safetensors")[1]["finished"]
