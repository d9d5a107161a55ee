"""`flamesynth evaluate`: score a run, or another tool's predictions, against labels."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from synth_backend.datasets.annotation import Annotation
from synth_backend.datasets.classes import shared
from synth_backend.datasets.example import Example
from synth_backend.datasets.formats.masks import MaskFile
from synth_backend.datasets.labelled import Dataset
from synth_backend.errors import InputError, require_choice, require_range
from synth_backend.progress import Progress, console_progress
from synth_backend.resizing import size_of
from synth_backend.storage.files import visible_files, write_json
from synth_backend.storage.hashes import content_hash
from synth_backend.storage.media import named_media
from synth_backend.storage.output import OutputFormat, claimed
from synth_backend.storage.videos import Video, is_video

from .alarms import HOLD, false_alarm_rates
from .caveats import calibrated_on, caveats, sharing
from .matching import PictureSet
from .metrics import found_scores, mean, raised_share
from .predicted_classes import PredictedClasses
from .rule import CONFIDENT, AlarmRule
from .stored import StoredPredictions
from .tally import Guess, Pictures, Tally, filming

EVALUATION = OutputFormat(
    "evaluation.json", "flamesynth-evaluation", 1, r"scores\.json|(best|worst|false-alarms)\.jpg"
)


def evaluate(
    datasets: Sequence[Path | str] = (),
    *,
    run: Path | str | None = None,
    predictions: Path | str | Sequence[Path | str] | None = None,
    no_fire: Path | str | None = None,
    split: str | None = None,
    fire_class: Sequence[str] = (),
    predicted_class: Sequence[str] = (),
    match_by: str | None = None,
    threshold: float = CONFIDENT,
    min_area: float = 0.0,
    hold: int | None = None,
    detail: int | None = None,
    out: Path | str | None = None,
    device: str | None = None,
    progress: Progress = console_progress,
) -> dict[str, Any]:
    """The scores of `run` or of `predictions`, per dataset and as their mean.

    An alarm is a detection that scores `threshold` and covers `min_area` of its picture; in a video
    it must `hold` for 5 frames, or as many as given. False alarms are counted on `no_fire`, which
    is pictures, videos or both, and otherwise on the datasets' fire-free images. `out` receives the
    scores and overlays of the best and worst cases.
    """
    if not (datasets or no_fire):
        raise InputError("give a dataset to score on, or --no-fire.")
    if bool(run) == bool(predictions):
        raise InputError("give either --run or --predictions.")
    _require("--run", run, detail=detail, device=device)
    _require("--predictions", predictions, predicted_class=predicted_class, match_by=match_by)
    _require("a dataset", datasets, split=split)
    _require("a dataset or --predictions", datasets or predictions, fire_class=fire_class)
    require_choice("--match-by", match_by or "id", ("id", "name"))
    rule, out = AlarmRule(threshold, min_area), Path(out) if out else None
    if out and out.is_dir() and not EVALUATION.marks(out) and visible_files(out):
        raise InputError(f"{out} is not empty; choose a new folder for --out.")

    if no_fire and Path(no_fire, "masks").is_dir():  # blank masks would pass for fire-free pictures
        raise InputError(f"{no_fire} has masks; give --no-fire only the folder of its images.")
    media = named_media(Path(no_fire)) if no_fire else {}
    videos = {name: Video.open(path) for name, path in media.items() if is_video(path)}
    stills = {name: Example(path) for name, path in media.items() if name not in videos}
    stored = None
    with shared(fire_class) as chosen:
        opened = {str(source): _labelled(Path(source), chosen) for source in datasets}
        parts = {name: _part(name, dataset, split) for name, dataset in opened.items()}
        labels = [e.label for each in opened.values() for e in each.examples.values() if e.label]
        if predictions:
            given = [predictions] if isinstance(predictions, str | os.PathLike) else predictions
            sets = [PictureSet.of(Path(n), d.examples, parts[n], {}) for n, d in opened.items()]
            sets += [PictureSet.of(Path(no_fire), stills, stills, videos)] if no_fire else []
            classes = PredictedClasses(labels, chosen, predicted_class)
            stored = StoredPredictions([*map(Path, given)], sets, classes, rule, match_by)
    filmed = videos or any(map(filming, opened.values()))
    _require("a video in --no-fire, or a dataset from `paste --video`", filmed, hold=hold)
    hold = HOLD if hold is None else hold
    require_range("--hold", hold, 1, 10_000, "frames")

    guess, about = (_stored(stored), {}) if stored else _run(run or "", device, detail, rule)
    tally, seen = Tally(guess, rule, hold, progress), set(about.get("seen", ()))
    scored = {name: tally.dataset(each, parts[name]) for name, each in opened.items()}
    footage = [tally.footage(video) for video in videos.values()]
    fire_free = tally.stills(stills) + [level for levels, _ in footage for level in levels]
    fire_free = fire_free or [level for each in scored.values() for level in each.fire_free]
    found = {name: found_scores(each.fires, fire_free, rule) for name, each in scored.items()}
    each = {
        name: {
            **scored[name].scores,
            **found[name],
            "synthetic": dataset.synthetic,
            **({"guessed_masks": dataset.guessed} if dataset.guessed else {}),
            "trained_on": sharing(parts[name].values(), seen),
        }
        for name, dataset in opened.items()
    }
    report: dict[str, Any] = {"rule": asdict(rule) | ({"hold": hold} if filmed else {})}
    for score in ("iou", *found_scores((), (), rule)):
        report[score] = mean([s[score] for s in each.values() if s[score] is not None])
    report |= false_alarm_rates([time for _, time in footage]) if footage else {}
    report |= {
        "false_alarms": raised_share(fire_free, rule),
        "fire_free_images": len(fire_free),
        "real_fire": about.get("real_fire", "unknown"),
        "datasets": each,
    }
    known = sharing(stills.values(), seen, videos.values())
    frames = len(fire_free) - len(stills) if videos else 0
    notes = caveats(report, str(no_fire), known, frames, tally.scores_seen)
    report["notes"] = [*(stored.notes if stored else ()), *notes]
    held = about.get("validated", ())
    for name, part in parts.items():
        report["notes"] += calibrated_on(name, sharing(part.values(), held))
    report["notes"] += calibrated_on(str(no_fire), sharing(stills.values(), held, videos.values()))
    if out:
        inputs = {path for dataset in opened.values() for path in dataset.inputs}
        inputs |= {label.path.parent for label in labels if isinstance(label, MaskFile)}
        inputs |= {*(stored.inputs if stored else ()), *([Path(no_fire)] if no_fire else ())}
        job = {"scores": content_hash(repr(report).encode())}
        replace = EVALUATION.marks(out)
        with claimed(out, EVALUATION, job, overwrite=replace, inputs=sorted(inputs)) as folder:
            write_json(folder / "scores.json", report)
            tally.cases.write(folder)
    return report


def _require(what: str, present: object, **options: object) -> None:
    """Refuse `options` that were given, unless `what` they apply to is `present`."""
    for name, value in options.items():
        if not present and value not in (None, (), []):
            raise InputError(f"--{name.replace('_', '-')} needs {what}; leave it out.")


def _labelled(source: Path, fire_class: Collection[str]) -> Dataset:
    if is_video(source):
        raise InputError(
            f"{source} has no labels; give the folder that `paste --video` wrote, "
            "or --no-fire for a video with no fire."
        )
    return Dataset.open(source, fire_class)


def _part(source: str, dataset: Dataset, split: str | None) -> dict[str, Example]:
    examples = {name: e for name, e in dataset.examples.items() if split in (None, e.split)}
    if not examples:
        raise InputError(f"{source} has no {split} split; leave out --split.")
    return examples


def _run(
    run: Path | str, device: str | None, detail: int | None, rule: AlarmRule
) -> tuple[Guess, Mapping[str, Any]]:
    """A run's guesses, and its description. It looks at stills and frames as `predict` does."""
    from .predictor import Predictor  # torch is slow to import, and files do not need it

    predictor = Predictor(run, device, detail)

    def guess(pictures: Pictures, video: bool) -> Iterator[Annotation]:
        images = (image for _, image in pictures)
        found = (f for _, f in predictor.follow(images)) if video else map(predictor.find, images)
        return map(rule.masked, found)

    return guess, {**predictor.about, **({} if predictor.calibrated else {"validated": ()})}


def _stored(stored: StoredPredictions) -> Guess:
    return lambda pictures, video: (stored(key, size_of(image)) for key, image in pictures)
