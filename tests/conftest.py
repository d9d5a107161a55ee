import os

import cv2
import numpy as np
import pytest
from helpers import TINY
from hypothesis import settings

from synth_backend.compose.paste import paste
from synth_backend.flames.render import render_library
from synth_backend.parallel import keep_freed_memory
from synth_backend.storage.images import write_image

keep_freed_memory()  # as the command line does; training is slower without it
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """Six small clips of varied fires."""
    out = tmp_path_factory.mktemp("shared") / "flames"
    render_library(out, clips=6, frames=4, size=(96, 96), grid=32, workers=1)
    return out


@pytest.fixture(scope="session")
def backgrounds(tmp_path_factory):
    """Eight unlike pictures in greens and blues, of two sizes."""
    out = tmp_path_factory.mktemp("shared") / "photos"
    for seed in range(8):
        blocks = np.random.default_rng(seed).integers(20, (90, 170, 170), (6, 8, 3), np.uint8)
        size = (128, 96) if seed % 2 else (90, 110)
        write_image(out / f"{seed}.png", cv2.resize(blocks, size, interpolation=cv2.INTER_NEAREST))
    return out


@pytest.fixture(scope="session")
def cut_data(tmp_path_factory, library, backgrounds):
    """Plain cut-and-paste, which a network learns in seconds."""
    out = tmp_path_factory.mktemp("data")
    return paste(library, backgrounds, out, count=48, blend="cut", workers=1)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, cut_data):
    from segmentation.train import train

    return train([cut_data], out=tmp_path_factory.mktemp("run"), steps=80, **TINY)


@pytest.fixture
def run(capsys):
    """Call the command line in this process, and return what it prints."""
    from cli.main import main

    def run(*arguments):
        main([os.fspath(a) if isinstance(a, os.PathLike) else str(a) for a in arguments])
        return capsys.readouterr().out

    return run


@pytest.fixture
def refused(run):
    """Call a command that must fail with one line, and return that line."""

    def refused(*arguments):
        with pytest.raises(SystemExit) as stopped:
            run(*arguments)
        assert stopped.value.code.startswith("Error: ") and "\n" not in stopped.value.code
        return stopped.value.code

    return refused
