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
@click.option(
    "--model", type=click.Choice(["unet", "fcn", "deeplabv3", "maskrcnn"]), help="[default: unet]"
)
@click.option("--encoder", help="A pretrained timm model.")
@click.option(
    "--tune-encoder/--freeze-encoder", default=None, help="Whether its later stages learn."
)
@click.option("--init", type=options.EXISTING, help="A run to fine-tune.")
@click.option(
    "--mix",
    type=options.numbers,
    metavar="W,W...",
    help="Weight of each dataset, then of --flames.  [default: by their sizes]",
)
@options.fire_class
@click.option("--crop", type=int, help="Side of a training crop in pixels.")
@click.option("--view", type=int, help="Longer side at which whole pictures are seen.")
@options.blend
@options.placement
@options.negatives
@options.paste_config
@options.compile
@options.training
def train(config: Path | None, negatives: float | None, **rest: Any) -> None:
    """Train a flame segmenter on datasets, or on an endless stream of composites.

    \b
    flamesynth train --flames flames --backgrounds photos --out run
    flamesynth train data --out run --steps 2000 --model maskrcnn
    flamesynth train data mine.json --mix 3,1 --init run --out tuned
    """
    from segmentation import train as training

    stream = options.configured(training.STREAM_CONFIG, config, negatives)
    run = training.train(config=stream, **options.given(options.chosen_placer(rest)))
    click.echo(f"Weights and curves in {run}")


@click.command()
@click.argument("run", type=options.EXISTING)
@click.argument("source", metavar="FOLDER|IMAGE|VIDEO", type=options.EXISTING)
@options.out
@options.detail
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
@click.argument("datasets", nargs=-1, type=options.EXISTING)
@click.option("--run", type=options.EXISTING, help="A trained run to score.")
@click.option("--predictions", type=options.EXISTING, help="Masks, YOLO text files or COCO JSON.")
@click.option(
    "--no-fire", type=options.EXISTING, help="Fire-free images or video, for false alarms."
)
@click.option("--split", type=click.Choice(["train", "val", "test"]), help="[default: all]")
@options.fire_class
@click.option(
    "--hold", type=int, help="Frames running that make an alarm in a video.  [default: 5]"
)
@options.detail
@click.option(
    "--out",
    type=options.PATH,
    help="Folder for overlays of the best and worst cases.  [default: RUN/evaluation]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@options.device
def evaluate(as_json: bool, out: Path | None, **rest: Any) -> None:
    """Score a run, or another tool's predictions, against labelled datasets.

    \b
    flamesynth evaluate photographs --run run --no-fire quiet-photos
    flamesynth evaluate test-video --predictions yolo-labels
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
        name = name.replace("_", " ").replace("iou", "IoU").replace("map", "mAP")
        return f"{name.replace('50', '@0.5'):<28}{shown}"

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
    if "false_alarms_per_hour" in report:
        lines.append(line("false alarms per hour", report["false_alarms_per_hour"]))
    lines.append(line("real fire in training", report["real_fire"]))
    return "\n".join(lines + [f"Note: {note}" for note in report["notes"]])
