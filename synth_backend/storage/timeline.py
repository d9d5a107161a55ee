"""Which of a video's frames decode, and when each is shown."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .decoding import decoded, packets_of, video_stream

log = logging.getLogger(__name__)

_INDEXED = ("mov", "matroska")  # containers that hold one timed frame in each packet
_REORDERING = 32  # frames: the furthest that a codec stores one from its place
_GAP, _GAP_STEPS = 0.5, 8  # a gap is over so many seconds, and so many of the steps around it
_ROUNDING = 0.002  # seconds: many containers count in milliseconds
_UNTIMED_RATE = 25.0  # as FFmpeg assumes


class Entry(NamedTuple):
    """What the container says of a packet."""

    pts: int | None
    dts: int | None
    position: int | None  # in bytes
    size: int
    is_key: bool
    is_shown: bool

    @classmethod
    def of(cls, p: av.Packet) -> "Entry":
        return cls(p.pts, p.dts, p.pos, p.size, p.is_keyframe, not p.is_discard)


class KeyFrame(NamedTuple):
    """A place at which decoding can start."""

    frame: int
    packet: int
    entry: Entry


@dataclass(frozen=True)
class Timeline:
    packets: tuple[int, ...]  # each frame's, by number
    times: tuple[float, ...]
    frame_rate: float
    keys: tuple[KeyFrame, ...]

    @classmethod
    def read(cls, path: Path, first_packet: int) -> "Timeline":
        """`first_packet` is that of the first frame to decode."""
        entries, order = _listed(path, first_packet) or _counted(path)
        with video_stream(path) as (_, stream):
            unit = float(stream.time_base or 0)
            claims = stream.codec_context.framerate, stream.guessed_rate, stream.average_rate
        rates = [float(rate) for rate in claims if rate] or [_UNTIMED_RATE]
        times = _times(path, _stamps(entries, order) * unit, 1 / rates[0])
        steps = len(times) - 1
        stated = (rate for rate in rates[::-1] if abs(steps / rate - times[-1]) < _ROUNDING)
        keys = (KeyFrame(n, p, entries[p]) for n, p in enumerate(order) if entries[p].is_key)
        return cls(tuple(order), times, next(stated, None) or steps / times[-1], tuple(keys))


def _listed(path: Path, first_packet: int) -> tuple[list[Entry], list[int]] | None:
    """As `_counted`, without decoding any picture. None unless the file is in good order."""
    with video_stream(path) as (container, stream):
        if container.format.name.split(",")[0] not in _INDEXED:
            return None
        stream.codec_context.skip_frame = "ALL"  # it still checks each packet's headers
        entries, stamps = [], {}
        for number, packet in enumerate(packets_of(container, stream)):
            if packet.is_corrupt or packet.pts is None or packet.pts in stamps:
                return None
            entries.append(Entry.of(packet))
            if entries[-1].is_shown:
                stamps[packet.pts] = number
            try:
                stream.codec_context.decode(packet)
            except av.FFmpegError:
                return None
    order = [stamps[stamp] for stamp in sorted(stamps)]
    if order[:1] != [first_packet] or np.abs(np.subtract(order, sorted(order))).max() > _REORDERING:
        return None
    return entries, order


def _counted(path: Path) -> tuple[list[Entry], list[int]]:
    """Every packet, and the numbers of those that give a frame, in order of showing."""
    entries: list[Entry] = []
    damaged: list[int] = []
    with video_stream(path) as (container, stream):

        def noted() -> Iterator[av.Packet]:
            for packet in packets_of(container, stream):
                entries.append(Entry.of(packet))
                yield packet

        frames = decoded(stream, noted(), on_damage=lambda: damaged.append(len(entries)))
        order = list(dict.fromkeys(number for number, _ in frames))
    if damaged:
        log.warning("Part of %s cannot be decoded; its other %d frames are used.", path, len(order))
    return entries, order


def _stamps(entries: Sequence[Entry], order: Sequence[int]) -> np.ndarray:
    """Each frame's timestamp, or NaN. AVI, for one, has true ones only in order of decoding."""
    shown = np.array([entries[number].pts for number in order], float)
    stored = np.array([entries[number].dts for number in sorted(order)], float)
    forward = [np.count_nonzero(np.diff(stamps) > 0) for stamps in (shown, stored)]
    return stored if forward[1] > forward[0] else shown


def _times(path: Path, stamps: np.ndarray, stated_step: float) -> tuple[float, ...]:
    """Seconds from the first frame. A gap, a jump back or a missing stamp counts as one step."""
    steps = np.diff(stamps)
    forward = steps > 0
    if not forward.any():
        return tuple(n * stated_step for n in range(len(stamps)))
    usual = np.quantile(steps[forward], 0.5, method="lower")
    padded = np.pad(np.where(forward, steps, usual), 2, constant_values=usual)
    # Where every other step is a pause, the median is one too, but the two next to it are not.
    beside = np.maximum(padded[1:-3], padded[3:-1])
    around = np.minimum(np.median(sliding_window_view(padded, 5), axis=1), beside)
    gaps = steps > np.maximum(_GAP + _ROUNDING, _GAP_STEPS * around)
    if gaps.any():
        missing = (steps - around)[gaps].sum()
        log.warning("%s has no frames for %.1f s, which do not count as footage.", path, missing)
    times = np.cumsum(np.where(forward & ~gaps, steps, around)).round(9)
    return (0.0, *times.tolist())
