"""`flamesynth evaluate`: score a run, or another tool's predictions, against labels."""

from bisect import insort
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from synth_backend.datasets.annotation import Annotation, Size
from synth_backend.datasets.example import Example
from synth_backend.datasets.files import content_hash, file_hash, write_json
from synth_backend.datasets.images import named_images, size_of, write_image
from synth_backend.datasets.labelled import Dataset
from synth_backend.datasets.output import OutputFormat, claimed
from synth_backend.datasets.sheets import LABEL, PREDICTION, contact_sheet, fitted, outlined
from synth_backend.datasets.videos import Video, frame_name, is_video
from synth_backend.errors import InputError, require_range
from synth_backend.parallel import ahead
from synth_backend.progress import Progress, console_progress

from .alarms import HOLD, alarms_an_hour, detection_delay
from .detections import Detections
from .metrics import Counts, mean, scores
from .stored import StoredPredictions

EVALUATION = OutputFormat(
    "evaluation.json", "flamesynth-evaluation", 1, r"scores\.json|(best|worst|false-alarms)\.jpg"
)
_CASES, _TILE = 24, (320, 240)

# From a picture's key, the picture and its label's size, to the prediction at that size.
Guess = Callable[[str, np.ndarray, Size], Annotation]


def evaluate(
    datasets: Sequence[Path | str] = (),
    *,
    run: Path | str | None = None,
    predictions: Path | str | None = None,
    no_fire: Path | str | None = None,
    split: str | None = None,
    fire_class: Sequence[str] = (),
    hold: int = HOLD,
    detail: int | None = None,
    out: Path | str | None = None,
    device: str | None = None,
    progress: Progress = console_progress,
) -> dict[str, Any]:
    """The scores of `run` or of `predictions`, per dataset and as their mean.

    False alarms are counted on `no_fire`, a folder or a video, if it is given, and otherwise on
    the datasets' fire-free images. In a video a detection must `hold` for this many frames. `out`
    receives the scores and overlays of the best and worst cases.
    """
    if not (datasets or no_fire):
        raise InputError("give a dataset to score on, or --no-fire.")
    if bool(run) == bool(predictions):
        raise InputError("give either --run or --predictions.")
    require_range("--hold", hold, 1, 10_000, "frames")
    opened = {str(source): _part(source, fire_class, split) for source in datasets}
    footage = [Video.open(Path(no_fire))] if no_fire and is_video(Path(no_fire)) else []
    stills = named_images(Path(no_fire)) if no_fire and not footage else {}
    quiet = {name: Example(path) for name, path in stills.items()}
    about: dict[str, Any] = {}
    guess: Guess
    if run:
        from .predictor import Predictor  # torch is slow to import, and files do not need it

        predictor = Predictor(run, device, detail)
        about, guess = predictor.about, lambda key, image, size: predictor.find(image, size)
    else:
        named = [*(dataset.examples for dataset in opened.values()), quiet]
        stored = StoredPredictions(Path(predictions or ""), named, footage, fire_class)
        guess = lambda key, image, size: stored(key, size_of(image), size)  # noqa: E731

    tally, seen = _Tally(guess, progress), set(about.get("seen", ()))
    each = {name: tally.dataset(dataset, hold, seen) for name, dataset in opened.items()}
    calm = tally.count(quiet)[0] or tally.counts
    report: dict[str, Any] = {
        "iou": mean([s["iou"] for s in each.values() if s["iou"] is not None])
    }
    for video in footage:
        frames = predictor.follow(video.frames()) if run else _guessed(video, guess)
        found = progress(frames, len(video.times), "frame")
        calm = [Counts.of(each.mask, np.zeros_like(each.mask)) for _, each in found]
        hourly = alarms_an_hour([counts.alarm for counts in calm], video.duration, hold)
        report |= {"false_alarms_per_hour": hourly, "fire_free_seconds": round(video.duration, 2)}
    report |= {
        "false_alarms": scores(calm)["false_alarms"],
        "fire_free_images": sum(not counts.fire for counts in calm),
        "real_fire": about.get("real_fire", "unknown"),
        "datasets": each,
        "notes": [*_notes(each, str(no_fire), _seen(quiet, seen), len(quiet))],
    }
    if out:
        inputs = [path for dataset in opened.values() for path in dataset.inputs]
        out, job = Path(out), {"scores": content_hash(repr(report).encode())}
        with claimed(out, EVALUATION, job, overwrite=EVALUATION.marks(out), inputs=inputs):
            write_json(out / "scores.json", report)
            tally.write_sheets(out)
    return report


@dataclass
class _Tally:
    guess: Guess
    progress: Progress
    counts: list[Counts] = field(default_factory=list)
    sheets: dict[str, list[tuple[float, np.ndarray]]] = field(default_factory=dict)

    def dataset(self, dataset: Dataset, hold: int, seen: set[str]) -> dict[str, Any]:
        detections = Detections()
        counts, masks = self.count(dataset.examples, detections)
        result = scores(counts, masks) | detections.scores(masks)
        if video := dataset.record.get("job", {}).get("video"):
            rate, ignition = video["frame_rate"], video["ignite_at"] or 0
            before = [each.alarm for each in counts[: round(ignition * rate)]]
            hits = [each.tp > 0 for each in counts]
            result["delay_seconds"] = detection_delay(hits, rate, ignition, hold)
            result["false_alarms_per_hour"] = alarms_an_hour(before, len(before) / rate, hold)
        return result | {
            "synthetic": dataset.synthetic,
            **({"guessed_masks": dataset.guessed} if dataset.guessed else {}),
            "trained_on": _seen(dataset.examples, seen),
        }

    def count(
        self, examples: Mapping[str, Example], detections: Detections | None = None
    ) -> tuple[list[Counts], bool]:
        """Each picture's counts, and whether all labels and predictions were more than boxes."""
        counted, masks = [], True
        read = ahead((example, *example.read()) for example in examples.values())
        for example, image, truth in self.progress(read, len(examples), "image"):
            found = self.guess(str(example.image), image, truth.size)
            counts = Counts.of(found.mask, truth.mask)
            counted.append(counts)
            masks &= not (found.only_boxes or truth.only_boxes)
            if detections:
                detections.add(found, truth)
            ranks = {"worst": counts.iou, "best": -counts.iou} if counts.fire else {}
            if not counts.fire and counts.alarm:
                ranks = {"false-alarms": -counts.fp / counts.pixels}
            for title, rank in ranks.items():
                kept = self.sheets.setdefault(title, [])
                if len(kept) < _CASES or rank < kept[-1][0]:
                    tile = outlined(fitted(image, _TILE), truth.mask, LABEL)
                    insort(kept, (rank, outlined(tile, found.mask, PREDICTION)), key=itemgetter(0))
                    del kept[_CASES:]
        self.counts += counted
        return counted, masks

    def write_sheets(self, out: Path) -> None:
        """The label is outlined in green and the prediction in cyan."""
        for title, kept in self.sheets.items():
            write_image(out / f"{title}.jpg", contact_sheet([tile for _, tile in kept], 6))


def _part(source: Path | str, fire_class: Sequence[str], split: str | None) -> Dataset:
    if is_video(Path(source)):
        raise InputError(
            f"{source} has no labels; give the folder that `paste --video` wrote, "
            "or --no-fire for a video with no fire."
        )
    dataset = Dataset.open(Path(source), fire_class)
    examples = {name: e for name, e in dataset.examples.items() if split in (None, e.split)}
    if not examples:
        raise InputError(f"{source} has no {split} split; leave out --split.")
    return replace(dataset, examples=examples)


def _guessed(video: Video, guess: Guess) -> Iterator[tuple[np.ndarray, Annotation]]:
    for index, frame in enumerate(video.frames()):
        yield frame, guess(frame_name(video.path.stem, index), frame, size_of(frame))


def _seen(examples: Mapping[str, Example], seen: set[str]) -> int:
    if not seen:
        return 0
    return sum(not seen.isdisjoint((file_hash(e.image), *e.sources)) for e in examples.values())


def _notes(each: Mapping[str, Any], no_fire: str, known: int, quiet: int) -> Iterator[str]:
    yield from (
        f"{name} is synthetic: its score says little about real fire."
        for name, result in each.items()
        if result["synthetic"]
    )
    yield from (
        f"{name}: {result['guessed_masks']} masks were guessed from colour."
        for name, result in each.items()
        if "guessed_masks" in result
    )
    counts = [(name, result["trained_on"], result["images"]) for name, result in each.items()]
    for name, some, total in [*counts, (no_fire, known, quiet)]:
        if some:
            share = f"{some} of {total} images"
            yield f"{name}: {share}, or their flames or backgrounds, were trained on."
