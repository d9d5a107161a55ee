"""Reading videos, and writing H.264. Frames are (H, W, 3) uint8 sRGB."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, dropwhile, islice
from pathlib import Path

import av
import numpy as np

from ..errors import InputError
from ..limits import MAX_PIXELS
from .files import atomic

# FFmpeg knows most videos by their content, and its own lists of suffixes mix in sound and text.
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".3gpp", ".f4v", ".ismv", ".mj2", ".insv"),
    *(".mkv", ".webm", ".avi", ".divx", ".wmv", ".asf", ".wtv", ".flv", ".ogv", ".rm", ".rmvb"),
    *(".ts", ".mts", ".m2ts", ".m2t", ".mpg", ".mpeg", ".mpe", ".vob", ".mod", ".tod"),
    *(".mxf", ".gxf", ".nut", ".ivf", ".y4m", ".dv", ".dif", ".dav", ".mxg", ".ifv"),
    *(".h264", ".264", ".avc", ".hevc", ".h265", ".265", ".vvc", ".h266", ".266", ".obu"),
    *(".m1v", ".m2v", ".mpv", ".h261", ".h263", ".vc1", ".mjpeg", ".mjpg"),
)
_SEEKS = (0, 2, 20)  # seconds before a frame, since some formats land late
_INSTANT = 1e-4  # seconds
_BT601 = 6  # the matrix that the conversion from RGB uses, as H.264 numbers it


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def frame_name(stem: str, index: int) -> str:
    """What a frame's files are called."""
    return f"{stem}/frame-{index:07d}"


@dataclass(frozen=True)
class Video:
    """A video file. Times are seconds from its first frame."""

    path: Path
    frame_rate: float
    times: tuple[float, ...]
    start: float  # the first frame's own timestamp

    @classmethod
    def open(cls, path: Path) -> "Video":
        with _container(path) as container:
            stream = container.streams.video[0]
            if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
                raise InputError(f"{path} has over {MAX_PIXELS:,} pixels a frame; shrink it.")
            packets = (packet for packet in container.demux(stream) if packet.size)
            stamps = [_stamp(p) for p in packets if not p.is_discard]
            rate, unit = stream.average_rate or stream.guessed_rate, stream.time_base
        if not (stamps and rate and unit) or None in stamps:
            raise InputError(f"{path} holds no timed video frames; convert it to MP4.")
        times = sorted(float(stamp * unit) for stamp in stamps if stamp is not None)
        return cls(path, float(rate), tuple(time - times[0] for time in times), times[0])

    @property
    def duration(self) -> float:
        return self.times[-1] + 1 / self.frame_rate

    def frames(self) -> Iterator[np.ndarray]:
        """Every frame in turn, upright."""
        with _container(self.path) as container:
            yield from map(_upright, container.decode(video=0))

    def frame(self, index: int) -> np.ndarray:
        """One frame. It is counted from a key frame, as some formats give others no true time."""
        with _container(self.path) as container:
            stream = container.streams.video[0]
            unit = stream.time_base or 1
            for earlier in _SEEKS:
                container.seek(
                    int((self.start + max(self.times[index] - earlier, 0)) / unit), stream=stream
                )
                packets = dropwhile(lambda packet: not packet.is_keyframe, container.demux(stream))
                if (key := next(packets, None)) is None or (stamp := _stamp(key)) is None:
                    continue
                time = float(stamp * unit) - self.start
                at = bisect_left(self.times, time - _INSTANT)
                if at <= index and self.times[at] < time + _INSTANT:
                    frames = (
                        frame for packet in chain([key], packets) for frame in packet.decode()
                    )
                    from_key = dropwhile(lambda frame: not frame.key_frame, frames)
                    for frame in islice(from_key, index - at, None):
                        return _upright(frame)
        for picture in islice(self.frames(), index, None):
            return picture
        raise InputError(f"{self.path} is damaged: frame {index} cannot be decoded.")


def _stamp(packet: av.Packet) -> int | None:
    return packet.dts if packet.pts is None else packet.pts


@contextmanager
def _container(path: Path) -> Iterator[av.container.InputContainer]:
    with path.open("rb") as file:  # as a file, so that a name is never taken for a URL
        try:
            with av.open(file, "r") as container:
                if not container.streams.video:
                    raise InputError(f"{path} has no video stream.")
                yield container
        except av.FFmpegError:
            raise InputError(f"{path} is damaged or is not a video.") from None


def _upright(frame: av.VideoFrame) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90))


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
