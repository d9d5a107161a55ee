"""Scores over time. A detection counts once it has held for some frames running."""

from collections.abc import Sequence

HOLD = 5  # frames


def onsets(raised: Sequence[bool], hold: int) -> list[int]:
    """The first frame of each alarm. One ends only when it has been off for `hold` frames."""
    starts, on, against = [], False, 0
    for frame, now in enumerate(raised):
        against = against + 1 if now != on else 0
        if against == hold:
            on, against = now, 0
            starts += [frame - hold + 1] * on
    return starts


def detection_delay(
    hits: Sequence[bool], frame_rate: float, ignite_at: float, hold: int
) -> float | None:
    """Seconds from ignition to the first of `hold` hits running, if there are any."""
    starts = onsets(hits, hold)
    return round(max(starts[0] / frame_rate - ignite_at, 0), 4) if starts else None


def alarms_an_hour(raised: Sequence[bool], seconds: float, hold: int) -> float | None:
    return len(onsets(raised, hold)) * 3600 / seconds if seconds else None
