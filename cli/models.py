"""Commands that train and use segmenters."""

import json
import os
from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@click.argument("datasets", nargs=-1, type=options.EXISTING)
@click.option("--flames", type=options.EXISTING, help="Stream new composites from this library.")
@click.option(
    "--backgrounds",
    type=options.EXISTING,
    help="What --flames go on; on their own, fire-free examples.",
)
@options.out
@click.option("--model", type=click.Choice(["unet"]), help="[default: unet]")
@click.option("--encoder", help="A pretrained timm model.")
@click.option("--tune-encoder", is_flag=True, help="Also train its later stages.")
@click.option("--steps", type=int, help="Train for this many steps.")
@click.option("--minutes", type=float, help="Train for this long.  [default: 15]")
@click.option("--crop", type=int, help="Side of a training crop in pixels.")
@click.option("--view", type=int, help="Longer side at which whole pictures are seen.")
@click.option("--batch", type=int, help="Crops in each step.")
@click.option("--learning-rate", type=float, help="At its peak.")
@options.blend
@options.negatives
@options.paste_config
@options.seed
@options.device
@options.overwrite
def train(config: Path | None, negatives: float | None, **rest: Any) -> None:
    """Train a flame segmenter on datasets, or on an endless stream of composites.

    \b
    flamesynth train --flames flames --backgrounds photos --out run
    flamesynth train data --out run --steps 2000
    """
    from segmentation import train as training

    stream = options.configured(training.STREAM_CONFIG, config, negatives)
    click.echo(f"Weights and curves in {training.train(config=stream, **options.given(rest))}")


@click.command()
@click.argument("run", type=options.EXISTING)
@click.argument("source", metavar="FOLDER|IMAGE|VIDEO", type=options.EXISTING)
@options.out
@options.device
@options.overwrite
def predict(**rest: Any) -> None:
    """Find flames with a trained run, and write masks and overlays.

    \b
    flamesynth predict run photos --out found
    """
    from segmentation import predict as prediction

    click.echo(f"Masks and overlays in {prediction.predict(**options.given(rest))}")


@click.command()
@click.argument("datasets", nargs=-1, required=True, type=options.EXISTING)
@click.option("--run", type=options.EXISTING, help="A trained run to score.")
@click.option("--predictions", type=options.EXISTING, help="A folder of masks to score instead.")
@click.option("--no-fire", type=options.EXISTING, help="Fire-free images, to count false alarms.")
@click.option(
    "--out",
    type=options.PATH,
    help="Folder for overlays of the best and worst cases.  [default: RUN/evaluation]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@options.device
def evaluate(as_json: bool, out: Path | None, **rest: Any) -> None:
    """Score a run, or predicted masks, against labelled datasets.

    \b
    flamesynth evaluate photographs --run run --no-fire quiet-photos
    """
    from segmentation import evaluate as evaluation

    if not out and rest["run"] and rest["run"].is_dir() and os.access(rest["run"], os.W_OK):
        out = rest["run"] / "evaluation"
    report = evaluation.evaluate(out=out, **options.given(rest))
    click.echo(json.dumps(report, indent=1) if as_json else _table(report))
    if out:
        click.echo(f"The best and worst cases are in {out}", err=True)


def _table(report: dict[str, Any]) -> str:
    def line(name: str, value: Any) -> str:
        shown = "-" if value is None else f"{value:.3f}" if isinstance(value, float) else value
        return f"{name.replace('_', ' ').replace('iou', 'IoU'):<28}{shown}"

    lines = []
    for name, scores in report["datasets"].items():
        lines.append(name)
        for score, value in scores.items():
            if isinstance(value, dict):
                lines += [line(f"  recall, {size} flames", each) for size, each in value.items()]
            elif score not in ("synthetic", "trained_on"):
                lines.append(line(f"  {score}", value))
    alarms, quiet = report["false_alarms"], report["fire_free_images"]
    lines.append(line("mean IoU", report["iou"]))
    lines.append(
        line("false alarms", f"{alarms:.1%} of {quiet} fire-free images" if quiet else None)
    )
    lines.append(line("real fire in training", report["real_fire"]))
    return "\n".join(lines + [f"Note: {note}" for note in report["notes"]])
