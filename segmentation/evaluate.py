"""`flamesynth evaluate`: score a run, or a folder of predicted masks, against labels."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from synth_backend.datasets.files import content_hash, file_hash, write_json
from synth_backend.datasets.images import named_images, resized_mask, write_image
from synth_backend.datasets.labelled import Dataset, Example
from synth_backend.datasets.masks import read_mask
from synth_backend.datasets.output import OutputFormat, claimed
from synth_backend.datasets.sheets import LABEL, PREDICTION, contact_sheet, fitted, outlined
from synth_backend.errors import InputError
from synth_backend.progress import Progress, console_progress

from .metrics import Counts, mean, scores

EVALUATION = OutputFormat(
    "evaluation.json", "flamesynth-evaluation", 1, r"scores\.json|(best|worst|false-alarms)\.jpg"
)
_CASES, _TILE = 24, (320, 240)

# From an example's name, its image and the label's (width, height), to a mask of that size.
Guess = Callable[[str, np.ndarray, tuple[int, int]], np.ndarray]


def evaluate(
    datasets: Sequence[Path | str],
    *,
    run: Path | str | None = None,
    predictions: Path | str | None = None,
    no_fire: Path | str | None = None,
    out: Path | str | None = None,
    device: str | None = None,
    progress: Progress = console_progress,
) -> dict[str, Any]:
    """The scores of `run` or of `predictions`, per dataset and as their mean.

    False alarms are counted on `no_fire` if it is given, and otherwise on the datasets' fire-free
    images. `out` receives the scores and overlays of the best and worst cases.
    """
    if not datasets:
        raise InputError("give a dataset to score on.")
    opened = {str(folder): Dataset.open(Path(folder)) for folder in datasets}
    named = {name: dataset.examples for name, dataset in opened.items()}
    quiet = {n: Example(p, None) for n, p in named_images(Path(no_fire)).items()} if no_fire else {}
    about: dict[str, Any] = {}
    guess: Guess
    if run and not predictions:
        from .predict import Predictor  # torch is slow to import, and masks do not need it

        predictor = Predictor(run, device)
        about, guess = predictor.about, lambda name, image, size: predictor(image, size)
    elif predictions and not run:
        guess = _stored_masks(Path(predictions), [*named.values(), quiet])
    else:
        raise InputError("give either --run or --predictions.")

    cases: list[tuple[Counts, str, Example]] = []

    def count(examples: dict[str, Example]) -> list[Counts]:
        for name, example in progress(examples.items(), len(examples), "image"):
            image, truth = example.read()
            found = guess(name, image, (truth.shape[1], truth.shape[0]))
            cases.append((Counts.of(found, truth), name, example))
        return [counts for counts, _, _ in cases[len(cases) - len(examples) :]]

    each = {name: scores(count(examples)) for name, examples in named.items()}
    alarms = scores(count(quiet) or [counts for counts, _, _ in cases])
    seen, notes = set(about.get("seen", ())), []
    for name, dataset in opened.items():
        each[name] |= {"synthetic": dataset.synthetic, "trained_on": _seen(named[name], seen)}
        if dataset.synthetic:
            notes.append(f"{name} is synthetic: its score says little about real fire.")
    for name, examples in {**named, str(no_fire): quiet}.items():
        if known := each[name]["trained_on"] if name in each else _seen(examples, seen):
            notes.append(
                f"{name}: {known} of {len(examples)} images, or their flames or backgrounds, "
                "were trained on."
            )
    report = {
        "iou": mean([result["iou"] for result in each.values() if result["iou"] is not None]),
        "false_alarms": alarms["false_alarms"],
        "fire_free_images": alarms["images"] - alarms["images_with_fire"],
        "real_fire": about.get("real_fire", "unknown"),
        "datasets": each,
        "notes": notes,
    }
    if out:
        inputs = [
            dataset.folder / part for dataset in opened.values() for part in ("images", "masks")
        ]
        out, job = Path(out), {"scores": content_hash(repr(report).encode())}
        with claimed(out, EVALUATION, job, overwrite=EVALUATION.marks(out), inputs=inputs):
            write_json(out / "scores.json", report)
            _write_cases(out, cases, guess)
    return report


def _seen(examples: dict[str, Example], seen: set[str]) -> int:
    if not seen:
        return 0
    return sum(not seen.isdisjoint((file_hash(e.image), *e.sources)) for e in examples.values())


def _stored_masks(folder: Path, groups: list[dict[str, Example]]) -> Guess:
    folder = folder / "masks" if (folder / "masks").is_dir() else folder
    masks, taken = named_images(folder), set()
    for name, example in (item for group in groups for item in group.items()):
        if name not in masks:
            raise InputError(f"{example.image} has no prediction; add {folder / name}.png.")
        if name in taken:
            raise InputError(f"two test images are named {name}; score their sets one at a time.")
        taken.add(name)
    return lambda name, image, size: resized_mask(read_mask(masks[name]), size)


def _write_cases(out: Path, cases: list[tuple[Counts, str, Example]], guess: Guess) -> None:
    """Sheets in which the label is outlined in green and the prediction in cyan."""
    burning = sorted((case for case in cases if case[0].fire), key=lambda case: case[0].iou)
    alarms = [case for case in cases if not case[0].fire and case[0].alarm]
    alarms.sort(key=lambda case: -case[0].fp / case[0].pixels)
    for title, chosen in (("worst", burning), ("best", burning[::-1]), ("false-alarms", alarms)):
        tiles = []
        for _, name, example in chosen[:_CASES]:
            image, truth = example.read()
            tile = fitted(image, _TILE)
            found = guess(name, image, (tile.shape[1], tile.shape[0]))
            tiles.append(outlined(outlined(tile, truth, LABEL), found, PREDICTION))
        if tiles:
            write_image(out / f"{title}.jpg", contact_sheet(tiles, 6))
