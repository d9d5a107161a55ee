"""`flamesynth evaluate`: score a run, or another tool's predictions, against labels."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from synth_backend.datasets.annotation import Annotation
from synth_backend.datasets.classes import shared
from synth_backend.defaults import HOLD, MATCH_KEYS, MIN_AREA, THRESHOLD
from synth_backend.errors import InputError, named, require_choice, require_range
from synth_backend.progress import Progress, console_progress
from synth_backend.resizing import size_of
from synth_backend.storage.files import visible_files, write_json
from synth_backend.storage.hashes import content_hash
from synth_backend.storage.output import OutputFormat, claimed

from .alarms import false_alarm_rates
from .cases import Cases
from .caveats import calibration_notes, caveats, sharing
from .evaluation_data import EvaluationData
from .metrics import found_scores, mean, raised_share
from .predicted_classes import PredictedClasses
from .rule import AlarmRule
from .stored import StoredPredictions
from .tally import Guess, Pictures, Tally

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
    threshold: float = THRESHOLD,
    min_area: float = MIN_AREA,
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
        raise InputError(f"give a dataset to score on, or {named('no_fire')}.")
    if bool(run) == bool(predictions):
        raise InputError(f"give either {named('run')} or {named('predictions')}.")
    _require(named("run"), run, detail=detail, device=device)
    _require(named("predictions"), predictions, predicted_class=predicted_class, match_by=match_by)
    _require("a dataset", datasets, split=split)
    _require(f"a dataset or {named('predictions')}", datasets or predictions, fire_class=fire_class)
    if match_by:
        require_choice(named("match_by"), match_by, MATCH_KEYS)
    rule, out = AlarmRule(threshold, min_area), Path(out) if out else None
    if out and out.is_dir() and not EVALUATION.marks(out) and visible_files(out):
        raise InputError(f"{out} is not empty; choose a new folder for {named('out')}.")

    stored = None
    with shared(fire_class) as chosen:
        data = EvaluationData.open(datasets, no_fire, split, chosen)
        if predictions:
            given = [predictions] if isinstance(predictions, str | os.PathLike) else predictions
            sets, classes = (
                data.picture_sets(),
                PredictedClasses(data.labels, chosen, predicted_class),
            )
            stored = StoredPredictions([*map(Path, given)], sets, classes, rule, match_by)
    video = f"a video in {named('no_fire')}, or a dataset from `paste` with {named('video')}"
    _require(video, data.has_video, hold=hold)
    hold = HOLD if hold is None else hold
    require_range(named("hold"), hold, 1, 10_000, "frames")

    guess, about = (_stored(stored), {}) if stored else _run(run or "", device, detail, rule)
    tally = Tally(guess, rule, hold, progress)
    report = _scores(data, tally, about)
    report["notes"] = [
        *(stored.notes if stored else ()),
        *caveats(report, data.negatives, set(about.get("seen", ())), tally.scores_seen),
        *calibration_notes(data, about.get("validated", ())),
    ]
    if out:
        _write(out, report, tally.cases, data.inputs | (stored.inputs if stored else set()))
    return report


def _require(what: str, present: object, **options: object) -> None:
    """Refuse `options` that were given, unless `what` they apply to is `present`."""
    for name, value in options.items():
        if not present and value not in (None, (), []):
            raise InputError(f"{named(name)} needs {what}; leave it out.")


def _scores(data: EvaluationData, tally: Tally, about: Mapping[str, Any]) -> dict[str, Any]:
    """The report, less its notes. `about` is the run's description, if there is a run."""
    rule, seen = tally.rule, set(about.get("seen", ()))
    scored = {name: tally.dataset(each, data.parts[name]) for name, each in data.datasets.items()}
    footage = [tally.footage(video) for video in data.negatives.videos.values()]
    fire_free = tally.stills(data.negatives.stills)
    fire_free += [level for levels, _ in footage for level in levels]
    fire_free = fire_free or [level for each in scored.values() for level in each.fire_free]
    each = {
        name: {
            **scored[name].scores,
            **found_scores(scored[name].fires, fire_free, rule),
            "synthetic": dataset.synthetic,
            **({"guessed_masks": dataset.guessed} if dataset.guessed else {}),
            "trained_on": sharing(data.parts[name].values(), seen),
        }
        for name, dataset in data.datasets.items()
    }
    held = {"hold": tally.hold} if data.has_video else {}
    report: dict[str, Any] = {"rule": asdict(rule) | held}
    for score in ("iou", *found_scores((), (), rule)):
        report[score] = mean([s[score] for s in each.values() if s[score] is not None])
    report |= false_alarm_rates([time for _, time in footage]) if footage else {}
    return report | {
        "false_alarms": raised_share(fire_free, rule),
        "fire_free_images": len(fire_free),
        "real_fire": about.get("real_fire", "unknown"),
        "datasets": each,
    }


def _write(out: Path, report: Mapping[str, Any], cases: Cases, inputs: set[Path]) -> None:
    job, replace = {"scores": content_hash(repr(report).encode())}, EVALUATION.marks(out)
    with claimed(out, EVALUATION, job, overwrite=replace, inputs=sorted(inputs)) as folder:
        write_json(folder / "scores.json", report)
        cases.write(folder)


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
