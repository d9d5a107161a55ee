"""Inside the user's own program, flamesynth leaves what is global as it was."""

import subprocess
import sys
from pathlib import Path

import pytest

from synth_backend import parallel

# What other packages change as they are imported is their own matter, so they come first.
HOST = """
import logging, multiprocessing.synchronize, os, pickle, random, signal, sys, warnings
import av, cv2, numba, numpy as np, PIL.Image, pillow_heif

PIL.Image.init()
numba.njit(lambda: 0)()


def state():
    return {
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "logging": (logging.root.level, [*logging.root.handlers]),
        "multiprocessing": (
            multiprocessing.get_start_method(allow_none=True),
            multiprocessing.synchronize.SemLock._make_name,
        ),
        "numba": {name: repr(v) for name, v in vars(numba.config).items() if name.isupper()},
        "numpy": (np.geterr(), pickle.dumps(np.random.get_state())),
        "opencv": (cv2.getNumThreads(), cv2.getLogLevel()),
        "pillow": (sorted(PIL.Image.OPEN), PIL.Image.MAX_IMAGE_PIXELS),
        "random": random.getstate(),
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
        "torch": "torch" in sys.modules,
        "warnings": [*warnings.filters],
    }


before = state()
import flamesynth

flames, backgrounds = sys.argv[1:]
flamesynth.AddFire(flames, p=1)(np.zeros((48, 64, 3), np.uint8))
flamesynth.FireDataset(flames, backgrounds)[0]
print(*(name for name, value in state().items() if value != before[name]))
"""


def test_adding_fire_changes_nothing_global(library, backgrounds):
    command = [sys.executable, "-c", HOST, library, backgrounds]
    assert not subprocess.check_output(command, text=True, cwd=Path(__file__).parents[1]).split()


@pytest.mark.parametrize(
    ("texts", "limited"),
    [(["50000 100000"], True), (["max 100000"], False), (["9", "10"], True), (["-1", "10"], False)],
)
def test_a_containers_quota_limits_the_cores(monkeypatch, tmp_path, texts, limited):
    paths = [tmp_path / str(number) for number in range(len(texts))]
    monkeypatch.setattr(parallel, "_CGROUP_QUOTAS", [paths])
    unlimited = parallel.cores()
    for path, text in zip(paths, texts, strict=True):
        path.write_text(f"{text}\n")
    assert parallel.cores() == (1 if limited else unlimited)
