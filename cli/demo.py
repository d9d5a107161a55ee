"""`flamesynth demo`: the whole job, small, with no input."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

import flamesynth
from synth_backend import defaults

from . import options
from .options import by_default


@dataclass(frozen=True)
class DemoScale:
    """How much the demo makes."""

    clips: int = 12
    frames: int = 25
    side: int = 320  # pixels, of clips and of samples
    grid: int = 64
    samples: int = 1000
    test_samples: int = 48
    minutes: float = 1.25  # of training


def run_demo(out: Path, scale: DemoScale = DemoScale()) -> dict[str, Path]:
    """Run every stage into the folder `out`; returns what to look at. A second run resumes."""
    from segmentation.evaluate import evaluate
    from segmentation.predict import predict
    from segmentation.train import train
    from synth_backend.compose.paste import paste
    from synth_backend.datasets.panoramas import write_panorama_views
    from synth_backend.flames.cycles import has_blender
    from synth_backend.flames.presets import PRESETS
    from synth_backend.flames.render import render_library
    from synth_backend.refine.refine import refine

    def stage(text: str) -> None:
        click.echo(text, err=True)

    flames, places, size = out / "flames", out / "backgrounds", (scale.side, scale.side * 3 // 4)
    clip: dict[str, Any] = {"frames": scale.frames, "size": (scale.side,) * 2, "grid": scale.grid}
    shown = {"A flame from the direct engine": flames / "direct" / "clip-00000" / "video.mp4"}
    stage("1/6 Rendering flames")
    render_library(flames / "direct", clips=scale.clips, **clip)
    if has_blender():
        cycles, fire = flames / "cycles", PRESETS["campfire"]
        clip |= {"frames": max(scale.frames * 2 // 3, 1), "size": (scale.side * 4 // 5,) * 2}
        render_library(cycles, fire, engine="cycles", **clip)
        shown["A flame from Cycles"] = cycles / "clip-00000" / "video.mp4"
    else:
        stage("    Cycles is left out: it needs the blender extra.")
    stage("2/6 Pasting them on photographs")
    write_panorama_views(places)
    paste(flames, places / "train", out / "dataset", count=scale.samples, size=size)
    paste(flames, places / "test", out / "test", count=scale.test_samples, size=size, seed=1)
    stage("3/6 Refining a sample of them with FGL-GAN")
    refine(out / "test", out / "refined")
    stage("4/6 Training a U-Net")
    small = "mobilenetv3_large_100.ra_in1k"
    train(
        [out / "dataset"], out=out / "run", minutes=scale.minutes, encoder=small, tune_encoder=True
    )
    stage("5/6 Predicting on places that it has not seen")
    predict(out / "run", out / "test" / "images", out / "predictions")
    stage("6/6 Scoring")
    iou = evaluate([out / "test"], run=out / "run", out=out / "run" / "evaluation")["iou"]
    return shown | {
        "The labelled dataset": out / "dataset",
        "Samples with learned firelight": out / "refined" / "images",
        "The trained U-Net": out / "run" / "weights.safetensors",
        "Its learning curves": out / "run" / "curves.png",
        "Its predictions": out / "predictions" / "overlays",
        f"Its best cases (IoU {iou:.2f}, synthetic)": out / "run" / "evaluation" / "best.jpg",
    }


@click.command()
@click.option("--out", type=options.PATH, help=by_default(defaults.DEMO_FOLDER, "Folder to write."))
def demo(**rest: Any) -> None:
    """Render, paste, refine, train and predict on a small scale, in a few minutes."""
    shown = flamesynth.demo(**options.given(rest))
    click.echo("Done. Look at:")
    for what, path in shown.items():
        click.echo(f"  {what:<40}{path}")
