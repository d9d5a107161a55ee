"""`flamesynth inspect` with a run: find backgrounds that may already hold a flame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.datasets.images import read_image
from synth_backend.datasets.labelled import Dataset, is_dataset
from synth_backend.datasets.manifest import manifest_rows
from synth_backend.datasets.sheets import PREDICTION, fitted, outlined
from synth_backend.errors import InputError, named
from synth_backend.flames.clip import CLIP_FILE
from synth_backend.progress import Progress, console_progress
from synth_backend.quality.specimens import THUMBNAIL, Screening, Suspect

from .predictor import Predictor

_SHOWN = 200


def screen_backgrounds(
    source: Path | str,
    run: Path | str,
    *,
    backgrounds: Path | str | None = None,
    fire_class: Sequence[str] = (),
    device: str | None = None,
    progress: Progress = console_progress,
) -> Screening:
    """The pictures in which `run` finds flame, the likeliest first.

    `source` is a folder or video of backgrounds; or one of our datasets, whose `backgrounds` are
    looked for where they were; or another dataset, whose fire-free images are screened.
    """
    predictor, suspects = Predictor(run, device), []
    count, pictures = _pictures(Path(source), backgrounds, fire_class)
    for name, picture in progress(pictures, count, "image"):
        found = predictor.find(picture)
        if found.mask.any():
            score = max(fire.score for fire in found.fires)
            thumbnail = outlined(fitted(picture, THUMBNAIL), found.mask, PREDICTION)
            suspects.append(Suspect(name, score, float(found.mask.mean()), thumbnail))
            suspects.sort(key=lambda suspect: -suspect.score)
            suspects[_SHOWN:] = [replace(each, thumbnail=None) for each in suspects[_SHOWN:]]
    return Screening(count, suspects, pictures_only=not _has_labels(Path(source)))


def _has_labels(source: Path) -> bool:
    return is_dataset(source) or any(source.rglob(CLIP_FILE))


def _pictures(
    source: Path, backgrounds: Path | str | None, fire_class: Sequence[str]
) -> tuple[int, Iterator[tuple[str, np.ndarray]]]:
    used = None
    if is_dataset(source):
        dataset = Dataset.open(source, fire_class)
        if not (dataset.record and dataset.record.paste):
            negatives = {n: e for n, e in dataset.examples.items() if not e.read()[1].mask.any()}
            return len(negatives), (
                (name, read_image(each.image)) for name, each in negatives.items()
            )
        backgrounds = dataset.record.origin("backgrounds", backgrounds)
        used = {key for row in manifest_rows(source) for key in row["sources"]}
    elif _has_labels(source) and not backgrounds:
        raise InputError(
            f"{source} is a library and has no backgrounds; give {named('backgrounds')}."
        )
    scanned = Backgrounds.scan(Path(backgrounds or source))
    keys = [key for key in scanned.groups if used is None or key in used]
    if not keys:
        raise InputError(f"{backgrounds} holds none of the backgrounds of {source}.")
    return len(keys), ((scanned.name(key), scanned.read(key)) for key in keys)
