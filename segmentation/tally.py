"""Going through the pictures of an evaluation, and judging each by the alarm rule."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from synth_backend.datasets.annotation import Annotation
from synth_backend.datasets.example import Example
from synth_backend.datasets.labelled import Dataset
from synth_backend.datasets.record import Timing
from synth_backend.parallel import prefetch
from synth_backend.progress import Progress
from synth_backend.resizing import size_of
from synth_backend.storage.videos import Video

from .alarms import FireFreeTime, false_alarm_rates, first_detection
from .cases import Cases
from .detections import Detections
from .matching import Key
from .metrics import Counts, raised_share, scores
from .rule import AlarmRule, fractions

Pictures = Iterable[tuple[Key, np.ndarray]]
# From pictures, and whether they are a video's frames, to their predictions with the rule's masks.
Guess = Callable[[Pictures, bool], Iterator[Annotation]]
_Labelled = tuple[Key, np.ndarray, Annotation]


@dataclass(frozen=True)
class Scored:
    """A dataset's scores, and its pictures' levels for those that need other pictures too."""

    scores: dict[str, Any]
    fires: list[float]  # of the detections on each picture's fire
    fire_free: list[float]


@dataclass(frozen=True)
class _Outcome:
    counts: Counts
    level: float  # of the detections on the fire or, if there is no fire, of all
    alarms: np.ndarray  # (N, 4) boxes, in fractions of the picture
    fires: np.ndarray  # the same, of the true ones
    only_boxes: bool  # on either side


def filming(dataset: Dataset) -> Timing | None:
    """The frame rate and the time of ignition, if `paste_video` made the dataset."""
    return dataset.record.timing if dataset.record else None


@dataclass
class Tally:
    guess: Guess
    rule: AlarmRule
    hold: int
    progress: Progress
    cases: Cases = field(default_factory=Cases)
    scores_seen: set[float] = field(default_factory=set)  # of detections, up to two different ones

    def dataset(self, dataset: Dataset, examples: Mapping[str, Example]) -> Scored:
        timing, detections = filming(dataset), Detections()
        judged = self._judged(_read(examples), len(examples), bool(timing), detections)
        outcomes = dict(zip(examples, judged, strict=True))
        masks = not any(each.only_boxes for each in outcomes.values())
        fire_free = [each.level for each in outcomes.values() if not each.counts.fire]
        result = scores([each.counts for each in outcomes.values()], masks)
        result |= {"false_alarms": raised_share(fire_free, self.rule), **detections.scores(masks)}
        if dataset.record and timing:
            names = (f"{frame:07d}" for frame in range(dataset.record.count))
            result |= self._over_time([outcomes.get(name) for name in names], timing)
        return Scored(result, [o.level for o in outcomes.values() if o.counts.fire], fire_free)

    def stills(self, examples: Mapping[str, Example]) -> list[float]:
        """The levels of fire-free pictures."""
        if not examples:
            return []
        return [each.level for each in self._judged(_read(examples), len(examples), False)]

    def footage(self, video: Video) -> tuple[list[float], FireFreeTime]:
        """The levels of a fire-free video's frames, and its alarms."""
        frames = (
            ((video.path, index), frame, Annotation(size_of(frame), []))
            for index, frame in enumerate(video.frames())
        )
        levels = [each.level for each in self._judged(frames, len(video.times), True)]
        raised, lengths = [*map(self.rule.raised, levels)], np.diff([*video.times, video.duration])
        return levels, FireFreeTime.of(raised, lengths, self.hold)

    def _over_time(self, outcomes: list[_Outcome | None], timing: Timing) -> dict[str, Any]:
        frames = [each for each in outcomes if each]
        if len(frames) < len(outcomes):  # with frames missing, times would be wrong
            return {"delay_seconds": None, **false_alarm_rates([])}
        rate, ignite_at = timing.frame_rate, timing.ignite_at or 0
        ignition = math.ceil(ignite_at * rate - 1e-6)
        alarms = [each.alarms for each in frames]
        first = first_detection(alarms, [each.fires for each in frames], ignition, self.hold)
        raised, lengths = [len(boxes) > 0 for boxes in alarms], np.full(ignition, 1 / rate)
        return {
            "delay_seconds": None if first is None else round(max(first / rate - ignite_at, 0), 4),
            **false_alarm_rates([FireFreeTime.of(raised, lengths, self.hold)]),
        }

    def _judged(
        self,
        pictures: Iterable[_Labelled],
        count: int,
        video: bool,
        detections: Detections | None = None,
    ) -> Iterator[_Outcome]:
        waiting: deque[_Labelled] = deque()  # a guess may read some pictures ahead

        def shown() -> Pictures:
            for picture in pictures:
                waiting.append(picture)
                yield picture[:2]

        for found in self.progress(
            self.guess(shown(), video), count, "frame" if video else "image"
        ):
            _, image, truth = waiting.popleft()
            yield self._outcome(image, truth, found, detections)

    def _outcome(
        self, image: np.ndarray, truth: Annotation, found: Annotation, detections: Detections | None
    ) -> _Outcome:
        """Alarms are judged at the prediction's own size, at which no detection can vanish."""
        scaled = found.at_size(truth.size)
        counts = Counts.of(scaled.mask, truth.mask)
        level = self.rule.level_on_fire(found, truth) if counts.fire else self.rule.level(found)
        if detections:
            detections.add(scaled, truth)
        if len(self.scores_seen) < 2:
            self.scores_seen |= {fire.score for fire in found.fires}
        ranks = {"worst": counts.iou, "best": -counts.iou} if counts.fire else {}
        if not counts.fire and self.rule.raised(level):
            ranks = {"false-alarms": -level}
        for title, rank in ranks.items():
            self.cases.offer(title, rank, image, truth.mask, scaled.mask)
        alarms, fires = fractions(self.rule.alarms(found), found), fractions(truth.fires, truth)
        return _Outcome(counts, level, alarms, fires, found.only_boxes or truth.only_boxes)


def _read(examples: Mapping[str, Example]) -> Iterator[_Labelled]:
    return prefetch(((example.image, None), *example.read()) for example in examples.values())
