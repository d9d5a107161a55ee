"""Scores over time. An alarm starts once detections have held for some frames running."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .metrics import ratio
from .rule import on_fire

_REPEAT = 60.0  # seconds, after which an alarm that has not stopped counts again


def spans(raised: Sequence[bool], hold: int) -> list[range]:
    """The frames of each alarm. One ends only when it has been off for `hold` frames."""
    hold = min(hold, len(raised))  # or else a very short video could never alarm
    edges, on, against = [], False, 0
    for frame, now in enumerate(raised):
        against = against + 1 if now != on else 0
        if against == hold:
            on, against = now, 0
            edges.append(frame - hold + 1)
    edges += [len(raised) - against] * on
    return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


@dataclass(frozen=True)
class FireFreeTime:
    """What a detector did in footage with no fire."""

    seconds: float
    alarms: int
    seconds_in_alarm: float  # of frames with a detection, whether or not it held

    @classmethod
    def of(cls, raised: Sequence[bool], lengths: np.ndarray, hold: int) -> "FireFreeTime":
        """`lengths` has the seconds of each fire-free frame; `raised` may go on past ignition.

        An alarm that starts before ignition is false, even if it has held only after it.
        """
        early = (span for span in spans(raised, hold) if span.start < len(lengths))
        lasting = (lengths[span.start : span.stop][:-1].sum() for span in early)
        return cls(
            float(lengths.sum()),
            sum(1 + int(round(seconds, 6) // _REPEAT) for seconds in lasting),
            float(lengths[np.array(raised[: len(lengths)], bool)].sum()),
        )


def false_alarm_rates(videos: Sequence[FireFreeTime]) -> dict[str, Any]:
    seconds = sum(video.seconds for video in videos)
    return {
        "false_alarms_per_hour": ratio(3600 * sum(video.alarms for video in videos), seconds),
        "time_in_alarm": ratio(sum(video.seconds_in_alarm for video in videos), seconds),
        "fire_free_seconds": round(seconds, 2),
    }


def first_detection(
    alarms: Sequence[np.ndarray], fires: Sequence[np.ndarray], ignition: int, hold: int
) -> int | None:
    """The first of `hold` frames running with a new alarm on the fire. Each frame has (N, 4) boxes.

    An alarm that stood before frame `ignition` where the fire later burns says nothing about the
    fire, for as long as it lasts.
    """
    place = np.unique(np.concatenate(fires), axis=0)
    hits = np.array([on_fire(*pair).any() for pair in zip(alarms, fires, strict=True)])
    hits[:ignition] = False
    for span in spans([bool(on_fire(boxes, place).any()) for boxes in alarms], hold):
        if span.start < ignition:
            hits[span.start : span.stop] = False
    return next((span.start for span in spans(hits.tolist(), hold)), None)
