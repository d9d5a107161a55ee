"""How many processes make a run's samples, and what they may hold."""

import numpy as np
import pytest
import torch
from helpers import TINY
from hypothesis import given
from hypothesis import strategies as st

from synth_backend import parallel
from synth_backend.cache import ArrayCache
from synth_backend.refine.pairs.make import make_pairs
from synth_backend.training import loading

CPU, CUDA, MB, GB = torch.device("cpu"), torch.device("cuda"), 1 << 20, 1 << 30


@pytest.mark.parametrize(("name", "early"), [("mps", False), ("cuda", True)])
def test_only_pinned_batches_are_copied_without_waiting(monkeypatch, name, early):
    class Part:
        def to(self, device, non_blocking):
            return non_blocking

    monkeypatch.setattr(loading, "DataLoader", lambda *_, **__: [[Part()]])
    assert next(loading.batches(abs, 1, 0, torch.device(name))) == (early,)


@given(st.integers(1, 256), st.integers(1, 1024), st.integers(1, 8))
def test_a_machines_loaders_fit_in_half_of_its_free_memory(cores, gigabytes, ranks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "cores", lambda: cores)
        patch.setattr(loading, "free_memory", lambda: gigabytes * GB)
        patch.setattr(loading, "local_ranks", lambda: ranks)
        loaders = loading.loader_processes(CUDA)
        assert 0 <= loaders * ranks <= cores and loading.loader_processes(CPU) == 0
        assert loaders * ranks * (loading.cache_bytes(loaders) + 600 * MB) <= gigabytes * GB / 2
        assert loaders or cores < 2 * ranks or gigabytes < 2 * ranks


@pytest.mark.parametrize(("text", "limited"), [("1048576\n", True), ("max\n", False)])
def test_a_containers_limit_counts(monkeypatch, tmp_path, text, limited):
    (tmp_path / "memory.max").write_text(text)
    monkeypatch.setattr(parallel, "_CGROUP_LIMITS", [tmp_path / "memory.max", tmp_path / "none"])
    assert (parallel.free_memory() == MB) == limited


def test_a_loaders_caches_share_its_budget(monkeypatch):
    caches = ArrayCache(300 * MB), ArrayCache(100 * MB)

    def megabytes_kept(_):
        for key in range(50):
            for cache in caches:
                cache.put(key, np.empty(MB - 1000, np.uint8))
        return (np.array([sum(bool(cache.get(key)) for key in range(50)) for cache in caches]),)

    monkeypatch.setattr(loading, "cache_bytes", lambda _: 40 * MB)
    stream = loading.batches(megabytes_kept, 1, 0, CPU, workers=1)
    assert next(stream)[0].tolist() == [[30, 10]]
    stream.close()
    assert megabytes_kept(0)[0].tolist() == [50, 50]


@pytest.mark.parametrize("command", ["train", "train-refiner", "train-placer"])
def test_workers_reach_the_loader_and_make_no_other_job(
    run, refused, monkeypatch, cut_data, pairs, tmp_path, command
):
    asked = []

    def stop(*_, num_workers, **__):
        asked.append(num_workers)
        raise KeyboardInterrupt

    monkeypatch.setattr(loading, "DataLoader", stop)
    words = {
        "train": [cut_data, "--encoder", TINY["encoder"]],
        "train-refiner": [pairs, "--method", "fgl"],
        "train-placer": [pairs],
    }[command]
    words = [command, *words, "--out", tmp_path / "run", "--device", "cpu", "--workers"]
    assert "--workers is -1" in refused(*words, -1) and not (tmp_path / "run").exists()
    for workers in (3, 0):
        with pytest.raises(SystemExit, match="130"):
            run(*words, workers)
    assert asked == [3, 0]


@pytest.fixture(scope="module")
def pairs(cut_data, tmp_path_factory):
    return make_pairs(tmp_path_factory.mktemp("pairs"), photos=cut_data, workers=1)
