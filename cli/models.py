"""Commands that train and use segmenters."""

import json
from typing import Any

import click

import flamesynth
from flamesynth.models import evaluation_folder
from synth_backend import defaults

from . import options
from .options import by_default


@click.command()
@click.argument("datasets", nargs=-1, type=options.EXISTING)
@click.option("--flames", type=options.EXISTING, help="Stream new composites from this library.")
@click.option(
    "--backgrounds",
    type=options.EXISTING,
    help="What --flames go on; on their own, fire-free examples.",
)
@options.out
@click.option("--model", type=click.Choice(defaults.MODELS), help=by_default(defaults.MODEL))
@click.option("--encoder", help="A pretrained timm model.")
@click.option(
    "--tune-encoder/--freeze-encoder", default=None, help="Whether its later stages learn."
)
@click.option("--init", type=options.EXISTING, help="A run to fine-tune.")
@click.option(
    "--mix",
    type=options.numbers,
    metavar="W,W...",
    help=by_default("by their sizes", "Weight of each dataset, then of --flames."),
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
def train(**rest: Any) -> None:
    """Train a flame segmenter on datasets, or on an endless stream of composites.

    \b
    flamesynth train --flames flames --backgrounds photos --out run
    flamesynth train data --out run --steps 2000 --model maskrcnn
    flamesynth train data mine.json --mix 3,1 --init run --out tuned
    """
    click.echo(f"Weights and curves in {flamesynth.train(**options.given(rest))}")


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
    click.echo(f"Masks and overlays in {flamesynth.predict(**options.given(rest))}")


@click.command()
@click.argument("datasets", nargs=-1, type=options.EXISTING)
@click.option("--run", type=options.EXISTING, help="A trained run to score.")
@click.option(
    "--predictions",
    type=options.EXISTING,
    multiple=True,
    help="Masks, YOLO text files or COCO JSON; or a folder of those, named as each set. "
    "May be repeated.",
)
@click.option(
    "--no-fire", type=options.EXISTING, help="Fire-free images or videos, for false alarms."
)
@click.option("--split", type=click.Choice(defaults.SPLITS), help=by_default("all"))
@options.fire_class
@click.option(
    "--predicted-class",
    multiple=True,
    help="Flame's class in --predictions, if it differs from the labels'. May be repeated.",
)
@click.option(
    "--match-by",
    type=click.Choice(defaults.MATCH_KEYS),
    help="Whether the image_id of COCO results is the labels' id, or a file's name.",
)
@click.option(
    "--threshold",
    type=float,
    metavar="P",
    help=by_default(defaults.THRESHOLD, "Least score of an alarm."),
)
@click.option(
    "--min-area",
    type=float,
    metavar="FRACTION",
    help=by_default(defaults.MIN_AREA, "Least share of its picture that an alarm covers."),
)
@click.option(
    "--hold",
    type=int,
    help=by_default(defaults.HOLD, "Frames running that make an alarm in a video."),
)
@options.detail
@click.option(
    "--out",
    type=options.PATH,
    help=by_default("RUN/evaluation", "Folder for overlays of the best and worst cases."),
)
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@options.device
def evaluate(as_json: bool, **rest: Any) -> None:
    """Score a run, or another tool's predictions, against labelled datasets.

    \b
    flamesynth evaluate photographs --run run --no-fire fire-free-photos
    flamesynth evaluate test-video --predictions yolo-labels --threshold 0.25
    """
    report = flamesynth.evaluate(**options.given(rest))
    click.echo(json.dumps(report, indent=1) if as_json else _table(report))
    if out := rest["out"] or evaluation_folder(rest["run"]):
        click.echo(f"The best and worst cases are in {out}", err=True)


def _table(report: dict[str, Any]) -> str:
    lines = []
    for name, scores in report["datasets"].items():
        lines.append(name)
        for score, value in scores.items():
            if isinstance(value, dict):
                lines += [_line(f"  recall, {size} flames", each) for size, each in value.items()]
            elif score not in ("synthetic", "trained_on"):
                lines.append(_line(f"  {score}", value))
    lines.append(_line("mean IoU", report["iou"]))
    if len(report["datasets"]) > 1:
        lines += [_line(f"mean {name}", report[name]) for name in report if "found" in name]
    alarms, negatives = report["false_alarms"], report["fire_free_images"]
    lines.append(
        _line(
            "false alarms", f"{alarms:.1%} of {negatives} fire-free images" if negatives else None
        )
    )
    if "false_alarms_per_hour" in report:
        share, seconds = report["time_in_alarm"], report["fire_free_seconds"]
        lines.append(_line("false alarms per hour", report["false_alarms_per_hour"]))
        lines.append(_line("time in alarm", f"{share:.1%} of {seconds:g} fire-free seconds"))
    lines.append(_line("real fire in training", report["real_fire"]))
    lines.append(_rule(**report["rule"]))
    return "\n".join(lines + [f"Note: {note}" for note in report["notes"]])


def _line(name: str, value: Any) -> str:
    shown = "-" if value is None else f"{value:.3f}" if isinstance(value, float) else value
    name = name.replace("_percent", "% false alarms").replace("_", " ")
    name = name.replace("iou", "IoU").replace("map", "mAP").replace("50", "@0.5")
    return f"{name:<33}{shown}"


def _rule(threshold: float, min_area: float, hold: int | None = None) -> str:
    size = f"at least {100 * min_area:g}% of the picture" if min_area else "any size"
    held = f" Delay and alarms per hour need it in {hold} frames running." if hold else ""
    return (
        f"Rule: an alarm is a detection that scores {threshold:g} or more (--threshold), "
        f"of {size} (--min-area).{held}"
    )
