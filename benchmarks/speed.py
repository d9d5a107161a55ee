"""Times `render` and `paste` through the command line, each beside its baseline in the same run."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import click
import numpy as np
import psutil

from synth_backend.datasets.images import image_files, read_image, resized, write_image, write_mask
from synth_backend.parallel import parallel_map

FLAMESYNTH = (sys.executable, "-m", "cli")
GRID, SIDE = 96, 512


def timed(*command: object) -> tuple[float, float]:
    """Seconds from start to exit, and the most gigabytes that any one process held."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while True:
        with suppress(psutil.Error):
            family = (process, *process.children(recursive=True))
            peak = max(peak, *(member.memory_info().rss for member in family))
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.1):
                raise click.ClickException(f"{command} failed")
            return time.perf_counter() - started, peak / 1e9


def copy_with_labels(files: list[Path], size: tuple[int, int], out: Path, chunk: range) -> None:
    """The least that any paster must do."""
    empty = np.zeros(size[::-1], bool)
    for index in chunk:
        write_image(out / f"{index}.jpg", resized(read_image(files[index % len(files)]), size))
        for label in ("mask", "instances", "smoke"):
            write_mask(out / f"{index}-{label}.png", empty)


def time_render(blender: str, frames: int, scratch: Path) -> None:
    script = Path(__file__).with_name("stock_fire.py")
    stock, _ = timed(
        blender, "-b", "--factory-startup", "--python-exit-code", 1, "-P", script,
        "--", scratch, frames, GRID, SIDE,
    )  # fmt: skip
    print(f"Stock Blender fire: {stock / frames:.2f} s a frame")
    job = ("render", "--preset", "pool", "--grid", GRID, "--size", f"{SIDE}x{SIDE}")
    for engine, count in (("direct", frames), ("direct", 6 * frames), ("cycles", frames // 8)):
        out = scratch / f"{engine}-{count}"
        seconds, _ = timed(*FLAMESYNTH, *job, "--engine", engine, "--frames", count, "--out", out)
        ratio = stock / frames / (seconds / count)
        print(
            f"render, {engine}, {count} frames: {seconds / count:.3f} s a frame, {ratio:.1f}x stock"
        )


def time_paste(flames: Path, backgrounds: Path, scratch: Path) -> None:
    for size, count in (((640, 480), 960), ((1920, 1080), 96)):
        started, name = time.perf_counter(), "{}x{}".format(*size)
        chunks = [range(start, start + 16) for start in range(0, count, 16)]
        copy = partial(copy_with_labels, image_files(backgrounds), size, scratch / name)
        list(parallel_map(copy, chunks, None))
        floor = time.perf_counter() - started
        job = ("paste", "--flames", flames, "--backgrounds", backgrounds, "--size", name)
        for blend in ("physical", "add"):
            out = scratch / f"{name}-{blend}"
            seconds, peak = timed(
                *FLAMESYNTH, *job, "--count", count, "--blend", blend, "--out", out
            )
            print(
                f"paste, {blend}, {count} at {name}: {count / seconds:.0f} images a second, "
                f"{seconds / floor:.1f}x the time of only decoding and writing, {peak:.2f} GB"
            )


@click.command(help=__doc__)
@click.option("--blender", help="A Blender whose Mantaflow works, such as Debian 12's.")
@click.option("--frames", default=24, show_default=True)
@click.option("--flames", type=Path, help="A library to paste.")
@click.option("--backgrounds", type=Path)
def main(blender: str | None, frames: int, flames: Path | None, backgrounds: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # Kernels compile once per installation, which is not what is being timed.
        timed(*FLAMESYNTH, "render", "--clips", 1, "--frames", 1, "--out", scratch / "warm")
        print(f"--help: {timed(*FLAMESYNTH, '--help')[0]:.2f} s")
        if blender:
            time_render(blender, frames, scratch)
        if flames and backgrounds:
            inputs = ("--flames", flames, "--backgrounds", backgrounds)
            timed(*FLAMESYNTH, "paste", *inputs, "--count", 16, "--out", scratch / "warm-paste")
            time_paste(flames, backgrounds, scratch)


if __name__ == "__main__":
    main()
