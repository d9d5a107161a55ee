"""Reading videos, and writing H.264. Frames are (H, W, 3) uint8 sRGB."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice, repeat, takewhile
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from .colour_spaces import tag_transform
from .decoding import UndecodableError, decoded, packets_of, require_pixels, video_stream
from .files import atomic
from .timeline import Entry, Timeline

# FFmpeg knows most videos by their content, and its own lists of suffixes mix in sound and text.
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".3gpp", ".f4v", ".ismv", ".mj2", ".insv"),
    *(".mkv", ".webm", ".avi", ".divx", ".wmv", ".asf", ".wtv", ".flv", ".ogv", ".rm", ".rmvb"),
    *(".ts", ".mts", ".m2ts", ".m2t", ".mpg", ".mpeg", ".mpe", ".vob", ".mod", ".tod"),
    *(".mxf", ".gxf", ".nut", ".ivf", ".y4m", ".dv", ".dif", ".dav", ".mxg", ".ifv"),
    *(".h264", ".264", ".avc", ".hevc", ".h265", ".265", ".vvc", ".h266", ".266", ".obu"),
    *(".trp", ".tp", ".m2p", ".vro", ".dvr-ms", ".ogm", ".3gp2", ".360", ".amv", ".nsv"),
    *(".m1v", ".m2v", ".mpv", ".h261", ".h263", ".vc1", ".mjpeg", ".mjpg"),
)
_UNINDEXED = ("mpegts", "mpeg", "jpeg_pipe")  # in which a byte is found more surely than a time
_RUN_UP = 1 << 16  # bytes before a packet, from which FFmpeg finds its start again
_LEADING = 32  # frames that may be shown before a key frame, and stored after it
_UNTURNED = (1, 0, 0, 0, 1)
_BT601 = 6  # the matrix that the conversion from RGB uses, as H.264 numbers it


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def frame_name(stem: str, index: int) -> str:
    """What a frame's files are called."""
    return f"{stem}/frame-{index:07d}"


@dataclass(frozen=True)
class Video:
    """A video file: the frames that decode, as a player shows them, all at the first one's size."""

    path: Path
    _timeline: Timeline
    _size: tuple[int, int]  # in square pixels, before any turn
    _turn: tuple[int, int, int, int]  # the display matrix's a, b, c and d

    @classmethod
    def open(cls, path: Path) -> "Video":
        with video_stream(path) as (container, stream):
            number, first = next(decoded(stream, packets_of(container, stream)), (0, None))
            if first is None:
                raise UndecodableError(f"{path} has no frames that can be decoded.")
            width = max(1, round(first.width * float(stream.sample_aspect_ratio or 1)))
        require_pixels(path, width, first.height)
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else _UNTURNED
        return cls(path, Timeline.read(path, number), (width, first.height), (a, b, c, d))

    @property
    def times(self) -> tuple[float, ...]:
        """Seconds of footage before each frame. Gaps in the recording do not count."""
        return self._timeline.times

    @property
    def frame_rate(self) -> float:
        """The mean, where it varies."""
        return self._timeline.frame_rate

    @property
    def duration(self) -> float:
        return self.times[-1] + 1 / self.frame_rate

    def frames(self) -> Iterator[np.ndarray]:
        """One frame for each of `times`."""
        with video_stream(self.path) as (container, stream):
            frames = decoded(stream, packets_of(container, stream))
            yield from map(self._shown, self._in_order(frames))

    def frame(self, index: int) -> np.ndarray:
        """The one that `frames` gives at `index`."""
        index = range(len(self.times))[index]
        if frame := self._from_key(index, seek=True) or self._from_key(index, seek=False):
            return self._shown(frame)
        with video_stream(self.path) as (container, stream):
            frames = decoded(stream, packets_of(container, stream))
            return self._shown(next(islice(self._in_order(frames), index, None)))

    def _from_key(self, index: int, seek: bool) -> av.VideoFrame | None:
        """None if the frame cannot be decoded from the last key frame alone."""
        keys = self._timeline.keys
        if not (count := bisect_right(keys, index, key=lambda key: key.frame)):
            return None
        key = keys[count - 1]
        with video_stream(self.path) as (container, stream):
            packets = (
                _sought(container, stream, key.entry)
                if seek
                else islice(packets_of(container, stream), key.packet, None)
            )
            frames = islice(decoded(stream, packets, key.packet), index - key.frame + _LEADING)
            # How the decoder patches up damage depends on all that it has seen before.
            sound = takewhile(lambda pair: not pair[1].is_corrupt, frames)
            return next((f for number, f in sound if number == self._timeline.packets[index]), None)

    def _in_order(self, frames: Iterator[tuple[int, av.VideoFrame]]) -> Iterator[av.VideoFrame]:
        """Where damage shows only on decoding, the frame before it stays on show."""
        places = {number: place for place, number in enumerate(self._timeline.packets)}
        done, last = 0, None
        for number, frame in frames:
            if (place := places.get(number, -1)) >= done:
                yield from repeat(last or frame, place - done)
                yield frame
                done, last = place + 1, frame
        if last is None:
            raise UndecodableError(f"{self.path} has no frames that can be decoded.")
        yield from repeat(last, len(places) - done)

    def _shown(self, frame: av.VideoFrame) -> np.ndarray:
        picture = frame.to_ndarray(format="rgb24")
        if (frame.width, frame.height) != self._size:
            picture = np.array(Image.fromarray(picture).resize(self._size))
        if transform := tag_transform(frame.color_primaries, frame.color_trc):
            picture = np.array(Image.fromarray(picture).filter(transform))
        across, b, c, down = self._turn
        if abs(b) > abs(across):
            picture, across, down = picture.swapaxes(0, 1), c, b
        return np.ascontiguousarray(picture[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])


def _sought(container: InputContainer, stream: av.VideoStream, key: Entry) -> Iterator[av.Packet]:
    """The packets from `key` on, or none if a seek does not lead to it."""
    position, stamp = key.position, key.dts if key.pts is None else key.pts
    if position is None:
        return iter(())
    with suppress(av.FFmpegError):
        if container.format.name in _UNINDEXED or stamp is None:
            container.seek(max(position - _RUN_UP, 0), unsupported_byte_offset=True)
        else:
            container.seek(stamp, stream=stream)
        packets = packets_of(container, stream)
        for packet in packets:
            if (packet.pos, packet.size) == (position, key.size):
                return chain([packet], packets)
            if (packet.pos or 0) > position:
                break
    return iter(())


@contextmanager
def video_writer(path: Path, frame_rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that adds a frame. An odd side gains one pixel, as players need."""
    rate = Fraction(frame_rate).limit_denominator(1001)
    with atomic(path) as partial, av.open(str(partial.resolve()), "w", format="mp4") as container:
        # The output would otherwise depend on the number of threads, and on stale memory.
        same = {"threads": "1", "x264-params": "cpu-independent=1"}
        options = {"crf": "17", "preset": "veryfast", **same}
        stream = container.add_stream("libx264", rate=rate, options=options)
        codec = stream.codec_context
        codec.pix_fmt, codec.colorspace = "yuv420p", _BT601

        def add_frame(image: np.ndarray) -> None:
            height, width, _ = image.shape
            if height % 2 or width % 2:
                image = np.pad(image, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
            if not codec.is_open:
                codec.height, codec.width, _ = image.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))

        yield add_frame
        container.mux(stream.encode())
