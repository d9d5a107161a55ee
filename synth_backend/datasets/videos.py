"""Reading videos, and writing H.264. Frames are (H, W, 3) uint8 sRGB."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from ..errors import InputError
from ..limits import MAX_PIXELS
from .files import atomic

VIDEO_SUFFIXES = (".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv", ".ts")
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
            if stream.width * stream.height > MAX_PIXELS:
                raise InputError(f"{path} has over {MAX_PIXELS:,} pixels a frame; shrink it.")
            packets = (packet for packet in container.demux(stream) if packet.size)
            stamps = [p.dts if p.pts is None else p.pts for p in packets if not p.is_discard]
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
        """One frame, found by seeking."""
        wanted = self.start + self.times[index]
        with _container(self.path) as container:
            stream = container.streams.video[0]
            container.seek(int(wanted / (stream.time_base or 1)), stream=stream)
            for frame in container.decode(stream):
                if frame.time is None or frame.time >= wanted - 1e-4:
                    return _upright(frame)
        return next(frame for at, frame in enumerate(self.frames()) if at == index)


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
        stream.pix_fmt = "yuv420p"
        stream.codec_context.colorspace = _BT601

        def add_frame(image: np.ndarray) -> None:
            height, width, _ = image.shape
            if height % 2 or width % 2:
                image = np.pad(image, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
            if not stream.codec_context.is_open:
                stream.height, stream.width, _ = image.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))

        yield add_frame
        container.mux(stream.encode())
