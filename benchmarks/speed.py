"""Times every feature through the command line and through Python, beside its baseline.

PARTS are the tables to make. A command's time is the whole process. A Python time is the call,
after imports, as is a baseline's. Memory is the most that one process held.
"""

import shutil
import tempfile
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count
from pathlib import Path

import click

from synth_backend.datasets.images import read_image
from synth_backend.datasets.panoramas import write_panorama_views
from synth_backend.flames.cycles import has_blender
from synth_backend.resizing import resized
from synth_backend.storage.images import write_image
from synth_backend.storage.media import image_files

from .timing import Timing, timed, timed_call, timed_command

VGA, UHD = (640, 480), (3840, 2160)
_numbers = count()


@dataclass
class Bench:
    scratch: Path
    flames: Path
    backgrounds: Path
    blender: str | None
    device: str
    encoder: str | None

    def new(self, suffix: str = "") -> Path:
        return self.scratch / f"{next(_numbers)}{suffix}"

    def row(
        self, job: str, units: int, timings: list[Timing | None], baseline: Timing | None = None
    ) -> None:
        """Seconds by the command and by Python, with each one's ratio to the baseline."""
        best = min(filter(None, timings), key=lambda timing: timing.seconds)
        cells = [f"{each.seconds:.1f}" if each else "" for each in (*timings, baseline)]
        ratios = [each.seconds / baseline.seconds for each in timings if each and baseline]
        shown = ", ".join(
            f"{r:.2f}x the time" if r > 1 else f"{1 / r:.1f}x as fast" for r in ratios
        )
        memory = max(each.gigabytes for each in timings if each)
        print(
            "|",
            " | ".join([job, *cells, shown, f"{units / best.seconds:.3g}", f"{memory:.2f}"]),
            "|",
            flush=True,
        )

    def both(
        self,
        command: str,
        *inputs: object,
        suffix: str = "",
        python: bool = True,
        **options: object,
    ) -> list[Timing | None]:
        """The same job through each interface, into folders that are deleted again."""
        outs = self.new(suffix), self.new(suffix)
        flat = [
            each for given in inputs for each in (given if isinstance(given, list) else [given])
        ]
        timings = [timed_command(command, *flat, out=outs[0], **options), None]
        if python:
            function = f"flamesynth:{command.replace('-', '_')}"
            timings[1] = timed_call(function, *inputs, out=outs[1], **options)
        for out in outs:
            shutil.rmtree(out, ignore_errors=True)
        return timings

    def made(self, command: str, *inputs: object, **options: object) -> Path:
        timed_command(command, *inputs, out=(out := self.new()), **options)
        return out

    @property
    def pasting(self) -> dict[str, Path]:
        return {"flames": self.flames, "backgrounds": self.backgrounds}

    @cached_property
    def few(self) -> Path:
        """Twenty backgrounds."""
        files = image_files(self.backgrounds)
        for number, path in enumerate(files[:: max(1, len(files) // 20)][:20]):
            write_image(self.scratch / "few" / f"{number}.jpg", resized(read_image(path), VGA))
        return self.scratch / "few"

    @cached_property
    def dataset(self) -> Path:
        return self.made("paste", flames=self.flames, backgrounds=self.few, count=400)

    @cached_property
    def large(self) -> Path:
        return self.made("paste", flames=self.flames, backgrounds=self.few, count=8, size=UHD)

    @cached_property
    def run(self) -> Path:
        """Trained long enough to find flames, as finding them costs time too."""
        model = {"encoder": self.encoder} if self.encoder else {}
        return self.made(
            "train", flames=self.flames, backgrounds=self.few, steps=40, device=self.device, **model
        )


def render(bench: Bench) -> None:
    @cache
    def stock(frames: int) -> Timing:
        script, folder = Path(__file__).with_name("stock_fire.py"), bench.new()
        folder.mkdir()
        options = ("-b", "--factory-startup", "--python-exit-code", 1, "-P", script)
        return timed(bench.blender, *options, "--", folder, frames, 96, 512)

    cases = [("direct", 24, 512), ("direct", 100, 512), ("direct", 24, 256), ("direct", 4, 2160)]
    for engine, frames, side in cases + [("cycles", 24, 512)] * has_blender():
        job = {"preset": "pool", "engine": engine, "frames": frames, "size": (side, side)}
        baseline = stock(frames) if bench.blender and side == 512 else None
        timings = bench.both("render", python=engine == "direct" and frames < 100, **job)
        bench.row(
            f"`render`, {engine}, {frames} frames of {side}x{side}", frames, timings, baseline
        )


def paste(bench: Bench) -> None:
    for size, samples in (((256, 192), 100), (VGA, 3000), (UHD, 32)):
        floor = timed_call(
            "benchmarks.floors:copy_with_labels", bench.backgrounds, bench.new(), size, samples
        )
        for blend in ("physical", "add"):
            timings = bench.both(
                "paste",
                **bench.pasting,
                size=size,
                count=samples,
                blend=blend,
                python=samples < 1000,
            )
            bench.row(
                f"`paste`, {blend}, {samples:,} of {size[0]}x{size[1]}", samples, timings, floor
            )
    job = {"flames": bench.flames, "backgrounds": bench.few, "count": 1000, "python": False}
    (random, _), placed = bench.both("paste", **job), bench.both("paste", **job, placement="ospnet")
    bench.row("`paste --placement ospnet`, 50 a background, against random", 1000, placed, random)


def scale(bench: Bench) -> None:
    for blend, samples in (
        ("physical", 1000),
        ("physical", 10_000),
        ("add", 10_000),
        ("add", 100_000),
    ):
        timings = bench.both(
            "paste", **bench.pasting, size=(256, 192), count=samples, blend=blend, python=False
        )
        bench.row(f"`paste`, {blend}, {samples:,} of 256x192", samples, timings)


def train(bench: Bench) -> None:
    steps, job = 100, {**bench.pasting, "device": bench.device, "encoder": bench.encoder}

    def step(in_memory: bool, **more: object) -> Timing:
        each = timed_call(
            "benchmarks.eager:training_steps",
            in_memory,
            out=bench.new(),
            steps=steps,
            **job,
            **more,
        )
        return Timing(each.seconds * steps, each.gigabytes)

    held = step(in_memory=True)
    bench.row(f"`train`, {steps} streamed steps", steps, [None, step(in_memory=False)], held)
    if bench.device != "cpu":
        bench.row(
            "The same with `--compile`", steps, [None, step(in_memory=False, compile=True)], held
        )


def predict(bench: Bench) -> None:
    job = {
        "flames": bench.flames,
        "backgrounds": bench.few / "0.jpg",
        "size": (1280, 720),
        "height": 0.3,
    }
    filming = timed_command("paste", **job, video=True, seconds=10, out=(filmed := bench.new()))
    bench.row("`paste --video`, 250 frames of 720p", 250, [filming, None])
    inputs, device = (bench.run, filmed / "video.mp4"), bench.device
    eager = timed_call("benchmarks.eager:predict_video", *inputs, bench.new(), device)
    bench.row(
        "`predict`, 250 frames of 720p", 250, bench.both("predict", *inputs, device=device), eager
    )
    stills = bench.both("predict", bench.run, bench.large / "images" / "0000000.jpg", device=device)
    bench.row("`predict`, one 4K still", 1, stills)


def refine(bench: Bench) -> None:
    for name, dataset, samples in (
        ("400 of 640x480", bench.dataset, 400),
        ("8 of 4K", bench.large, 8),
    ):
        eager = timed_call("benchmarks.eager:refine_dataset", dataset, bench.new(), bench.device)
        bench.row(
            f"`refine`, {name}", samples, bench.both("refine", dataset, device=bench.device), eager
        )


def others(bench: Bench) -> None:
    data, clip = bench.dataset, next(bench.flames.rglob("video.mp4"))
    for kind in ("coco", "yolo-seg", "voc"):
        bench.row(f"`export`, {kind}, 400", 400, bench.both("export", data, format=kind))
    bench.row("`export`, coco, 8 of 4K", 8, bench.both("export", bench.large, format="coco"))
    bench.row(
        "`evaluate --predictions`, 400", 400, bench.both("evaluate", [data], predictions=data)
    )
    bench.row("`inspect`, 300", 300, bench.both("inspect", data, suffix=".html"))
    bench.row("`import-footage`, one clip", 1, bench.both("import-footage", [clip]))
    bench.row("`heatmap`, 20", 20, bench.both("heatmap", bench.few))
    bench.row("`pairs --photos`, from 400", 400, bench.both("pairs", photos=data))
    if has_blender():
        bench.row("`pairs --rendered 12`", 12, bench.both("pairs", rendered=12, python=False))
    pairs, job = [bench.made("pairs", photos=data)], {"steps": 20, "device": bench.device}
    bench.row(
        "`train-refiner`, 20 steps", 20, bench.both("train-refiner", pairs, method="fgl", **job)
    )
    bench.row(
        "`train-placer`, 20 steps", 20, bench.both("train-placer", pairs, **job, python=False)
    )


PARTS = {part.__name__: part for part in (render, paste, scale, train, predict, refine, others)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS]))
@click.option("--blender", help="A Blender whose Mantaflow works, such as Debian 12's.")
@click.option("--flames", type=Path, help="[default: a new library of 12 clips]")
@click.option("--backgrounds", type=Path, help="[default: the demo's]")
@click.option("--device", default="cpu", show_default=True)
@click.option("--encoder", help="[default: the device's]")
def main(
    parts: tuple[str, ...], flames: Path | None, backgrounds: Path | None, **rest: str
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if not backgrounds:
            write_panorama_views(scratch / "views")
        bench = Bench(
            scratch, flames or scratch / "flames", backgrounds or scratch / "views", **rest
        )
        # Kernels compile once per installation, which is not what is being timed.
        timed_command(
            "render", out=scratch / "flames", clips=1 if flames else 12, frames=2 if flames else 25
        )
        bench.made("paste", flames=bench.flames, backgrounds=bench.few, count=16)
        print(f"--help: {timed_command('--help').seconds:.2f} s\n")
        print("| Job | Command (s) | Python (s) | Baseline (s) | Against it | A second | GB |")
        print("|---" * 7 + "|")
        for part in parts or PARTS:
            PARTS[part](bench)


if __name__ == "__main__":
    main()
