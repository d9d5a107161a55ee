"""Long commands that are killed, interrupted, or run out of disk, and then run again."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
import torch
from helpers import tree, write_video

from synth_backend.compose.paste import paste
from synth_backend.datasets.images import read_image
from synth_backend.errors import InputError
from synth_backend.flames.cycles import has_blender
from synth_backend.storage.files import PARTIAL, atomic
from synth_backend.storage.locks import locked
from synth_backend.training.weights import read_tensors

# Workers outlive a killed parent by a moment, in which they must not be able to finish.
JOBS = {
    "render": "render --clips 8 --frames 12 --size 64x64 --grid 64 --workers 2",
    "paste": "paste --flames LIB --backgrounds PHOTOS --count 600 --workers 2",
    "video": "paste --flames LIB --backgrounds STILL --video --seconds 2",
    "pairs": "pairs --photos DATA --workers 2",
    "refine": "refine DATA --device cpu",
    "export": "export DATA --format voc",
    "predict": "predict RUN IMAGES --device cpu",
    "predict-video": "predict RUN VIDEO --device cpu",
}
ROUNDS = int(os.environ.get("FLAMESYNTH_FAULT_ROUNDS", "1"))  # more, for a thorough run


@pytest.fixture(scope="module")
def words(tmp_path_factory, library, backgrounds, trained):
    root = tmp_path_factory.mktemp("faults")
    data = paste(library, backgrounds, root / "data", count=160, workers=1)
    video = write_video(root / "v.mp4", [read_image(backgrounds / "1.png")] * 120)
    paths = {"LIB": library, "PHOTOS": backgrounds, "STILL": backgrounds / "1.png", "RUN": trained}
    paths |= {"DATA": data, "IMAGES": data / "images", "VIDEO": video}
    return lambda line: [str(paths.get(word, word)) for word in line.split()]


def start(arguments, out, room=resource.RLIM_INFINITY, **options):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    command = [sys.executable, "-m", "cli", *arguments, "--out", out]
    return psutil.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=prepare,
        **options,
    )


def written(out):
    return sum(
        not n.startswith(".") and PARTIAL not in n for *_, names in os.walk(out) for n in names
    )


def await_files(process, out, files):
    while written(out) < files and process.poll() is None:
        time.sleep(0.002)


def assert_all_gone(processes):
    _, alive = psutil.wait_procs(processes, timeout=5)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


def assert_only_whole_files(out, whole):
    for name, data in tree(out).items():
        assert (
            name.startswith((".lock", "chunks/")) or name.endswith(PARTIAL) or data == whole[name]
        )


@pytest.mark.parametrize("job", JOBS)
def test_a_job_survives_a_full_disk_a_kill_and_an_interrupt(job, words, run, tmp_path):
    arguments, dice = words(JOBS[job]), random.Random(job)
    run(*arguments, "--out", tmp_path / "whole")
    whole = tree(tmp_path / "whole")
    room = max(map(len, whole.values())) // 2  # no file may grow past this

    for out in (tmp_path / str(number) for number in range(ROUNDS)):
        process = start(arguments, out, room)
        message = process.communicate()[1]
        assert process.returncode == 1 and "Error: " in message and "Traceback" not in message
        assert_only_whole_files(out, whole)
        out = out.with_name(f"killed-{out.name}")
        for share, stop in (
            (dice.uniform(0.1, 0.35), signal.SIGKILL),
            (dice.uniform(0.45, 0.7), signal.SIGINT),
        ):
            process = start(arguments, out)
            await_files(process, out, max(share * len(whole), written(out) + 1))
            family = process.children(recursive=True)
            # Ctrl-C reaches the whole group, and a kill only the one process.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
            assert "Traceback" not in process.communicate()[1]
            assert_all_gone(family)
            assert_only_whole_files(out, whole)
        run(*arguments, "--out", out)
        assert tree(out) == whole


@pytest.mark.parametrize("victim", ["loky", "blender_addon.worker"])
def test_a_killed_worker_or_blender_gives_a_message(victim, words, run, tmp_path):
    if victim != "loky" and not has_blender():
        pytest.skip("needs the blender extra")
    cycles = "render --engine cycles --preset pool --frames 32 --size 48x48 --grid 24"
    arguments = words(JOBS["paste"] if victim == "loky" else cycles)
    process = start(arguments, tmp_path / "out")
    await_files(process, tmp_path / "out", 3)
    family = process.children(recursive=True)
    next(
        p
        for p in family
        if victim in " ".join(p.cmdline()) and "tracker" not in " ".join(p.cmdline())
    ).kill()
    message = process.communicate()[1]
    assert process.returncode == 1 and "Error: " in message and "Traceback" not in message
    assert_all_gone(family)
    for name in ("out", "whole"):
        run(*arguments, "--out", tmp_path / name)
    assert tree(tmp_path / "out") == tree(tmp_path / "whole")


def test_killed_training_goes_on_from_its_checkpoint(run, cut_data, tmp_path):
    run("pairs", "--photos", cut_data, "--workers", 1, "--out", tmp_path / "pairs")
    job = [
        "train-refiner",
        str(tmp_path / "pairs"),
        "--method",
        "fgl",
        "--steps",
        "5",
        "--batch",
        "2",
    ]
    eager = "from synth_backend.training import harness; harness._CHECKPOINT_SECONDS = 0"
    process = psutil.Popen(
        [
            sys.executable,
            "-c",
            f"{eager}; from cli.main import main; main()",
            *job,
            "--out",
            tmp_path / "a",
        ]
    )
    while not (tmp_path / "a" / "checkpoint.safetensors").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    first_row = (tmp_path / "a" / "metrics.jsonl").read_text().splitlines()[0]
    shutil.rmtree(tmp_path / "a" / ".journal")  # as a run from before there were journals
    for name in "ab":
        run(*job, "--out", tmp_path / name)
    (a, _), (b, _) = (read_tensors(tmp_path / name / "weights.safetensors") for name in "ab")
    assert (tmp_path / "a" / "metrics.jsonl").read_text().startswith(first_row)
    assert all(torch.equal(a[name], b[name]) for name in a)


@pytest.mark.parametrize(
    ("other", "overlaps"),
    [
        ((0, 1), True),
        ((1, 2), True),
        ((3, 4), True),
        ((0, 3), True),
        ((0, 2), False),
        ((2, 4), False),
    ],
)
def test_jobs_that_share_samples_exclude_each_other(tmp_path, other, overlaps):
    with locked(tmp_path, (1, 2)):
        try:
            with locked(tmp_path, other):
                refused = False
        except InputError:
            refused = True
    assert refused == overlaps and not tree(tmp_path)


def test_a_job_spares_what_another_is_writing_in_a_folder_below(run, words, tmp_path):
    job = (*words("paste --flames LIB --backgrounds PHOTOS --count 2"), "--out", tmp_path)
    run(*job)
    with locked(tmp_path / "inner", (0, 1)), atomic(tmp_path / "inner" / "video.mp4") as partial:
        partial.write_bytes(b"half")
        run(*job)
        assert partial.read_bytes() == b"half"


def test_overwrite_spares_a_running_shard_and_the_users_files(run, refused, words, tmp_path):
    job = (
        *words("paste --flames LIB --backgrounds PHOTOS --count 4"),
        "--out",
        tmp_path,
        "--overwrite",
    )
    run(*job)
    mine = {"images/0000009.jpg": b"mine", "masks/cat.png": b"mine", "notes.json": b"mine"}
    for name, data in mine.items():
        (tmp_path / name).write_bytes(data)
    with locked(tmp_path, (1, 2)):
        assert "another job" in refused(*job, "--seed", 1, "--shard", "0/2")
    run(*job, "--seed", 1)
    assert "not made by" in refused(*job, "--count", 10)
    assert mine.items() <= tree(tmp_path).items()


@pytest.mark.parametrize(
    "line", ["train DATA", "paste --flames LIB --backgrounds STILL --placement ospnet --count 1"]
)
def test_a_missing_backbone_says_how_to_supply_it(words, tmp_path, line):
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    process = start(words(line), tmp_path / "out", env=offline)
    assert "HF_HOME" in process.communicate()[1].splitlines()[-1] and process.returncode == 1
