"""Times `AddFire` and `FireDataset` on one core, in milliseconds a call."""

import os
import time
from collections.abc import Callable
from pathlib import Path

import click
import cv2
import numpy as np

import flamesynth
from synth_backend.datasets.images import read_image
from synth_backend.storage.media import image_files

from .real import print_row

SIZES = {(320, 240): 1000, (640, 480): 1000, (1920, 1080): 100}  # with the number of calls


def report(name: str, call: Callable[[int], object], count: int) -> None:
    """The first calls read their flames from disk, and later ones find more of them cached."""
    times = []
    for index in range(3 * count):
        started = time.perf_counter()
        call(index)
        times.append(1000 * (time.perf_counter() - started))
    first, later = times[1 : count // 10], times[-count:]
    figures = np.mean(first), np.mean(later), *np.percentile(later, (50, 95))
    print_row(name, *(f"{figure:.1f}" for figure in figures))


@click.command(help=__doc__)
@click.argument("flames", type=Path)
@click.argument("backgrounds", type=Path)
def main(flames: Path, backgrounds: Path) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    cv2.setNumThreads(1)
    files = image_files(backgrounds)
    print_row("Call", "Mean at first", "Mean later", "Median later", "95% later")
    for size, count in SIZES.items():
        images = [cv2.resize(read_image(path), size) for path in files[:: len(files) // 40 + 1]]
        for p in (0.5, 1) if size == (640, 480) else (1,):
            add_fire = flamesynth.AddFire(flames, p=p)

            def call(index: int, add_fire=add_fire, images=images) -> object:
                return add_fire(images[index % len(images)])

            report(f"`AddFire(p={p})`, {size[0]}x{size[1]}", call, count)
    data = flamesynth.FireDataset(flames, backgrounds, size=(640, 480), count=3000)
    report("`FireDataset[i]`, 640x480", data.__getitem__, 1000)


if __name__ == "__main__":
    main()
