"""The notes of an evaluation: why a score may mean less than it seems to."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from synth_backend.datasets.example import Example
from synth_backend.datasets.splits import source_file
from synth_backend.storage.hashes import file_hash
from synth_backend.storage.videos import Video

from .evaluation_data import EvaluationData, Negatives
from .metrics import FALSE_ALARM_PERCENTS


def sharing(
    examples: Iterable[Example], seen: Collection[str], videos: Iterable[Video] = ()
) -> int:
    """How many pictures and frames share a source with the ids that a run has `seen`."""
    if not seen:
        return 0
    files = _files(seen)
    stills = sum(not files.isdisjoint(_files((file_hash(e.image), *e.sources))) for e in examples)
    return stills + sum(len(video.times) for video in videos if file_hash(video.path) in files)


def calibration_notes(data: EvaluationData, validated: Collection[str]) -> Iterator[str]:
    """For each set with pictures among the ids on which a run's threshold was `validated`."""
    counts = [(name, sharing(part.values(), validated)) for name, part in data.parts.items()]
    for name, some in [*counts, _shared_negatives(data.negatives, validated)]:
        if some:
            yield (
                f"{name}: {some} of its images, or their flames or backgrounds, were in the "
                "validation split that set the run's threshold."
            )


def caveats(
    report: Mapping[str, Any],
    negatives: Negatives,
    seen: Collection[str],
    scores: Collection[float],
) -> Iterator[str]:
    """The run trained on the ids in `seen`. `scores` are some different ones of its detections."""
    each, fire_free = report["datasets"], report["fire_free_images"]
    for name, result in each.items():
        if result["synthetic"]:
            yield f"{name} is synthetic: its score says little about real fire."
        if "guessed_masks" in result:
            yield f"{name}: {result['guessed_masks']} masks were guessed from colour."
        if result.get("delay_seconds") is not None and not result["fire_free_seconds"]:
            yield f"{name} burns from the start, so a detector that always alarms has no delay."
    counts = [(name, result["trained_on"], result["images"]) for name, result in each.items()]
    for name, some, total in [*counts, (*_shared_negatives(negatives, seen), fire_free)]:
        if some:
            share = f"{some} of {total} images"
            yield f"{name}: {share}, or their flames or backgrounds, were trained on."
    frames = fire_free - len(negatives.stills) if negatives.videos else 0
    if 0 < frames < fire_free:
        yield f"{frames} of the {fire_free} fire-free images are frames of video."
    if len(scores) == 1:
        yield f"every detection scores {min(scores):g}, so no threshold can tell them apart."
    few = [percent for percent in FALSE_ALARM_PERCENTS if percent * fire_free < 100]
    if few and report["found"] is not None:
        needs = ", ".join(f"{100 // percent} for {percent}%" for percent in few)
        yield (
            f"{fire_free} fire-free images are too few to give fires found at every rate of false "
            f"alarms; it takes {needs}."
        )


def _shared_negatives(negatives: Negatives, ids: Collection[str]) -> tuple[str, int]:
    return str(negatives.source), sharing(negatives.stills.values(), ids, negatives.videos.values())


def _files(ids: Iterable[str]) -> set[str]:
    return set(map(source_file, ids))
