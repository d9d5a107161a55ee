"""Opening a video with FFmpeg, and decoding it so that each frame names its packet."""

import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from ..errors import InputError
from ..limits import MAX_PIXELS


class UndecodableError(InputError):
    """A file was read, but is not a picture or a video that we can use."""


@contextmanager
def video_stream(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The file, and its first video stream that is not cover art."""
    damaged = UndecodableError(f"{path} is damaged or is not a video.")
    with path.open("rb") as file:  # as a file, so that a name is never taken for a URL
        try:
            with av.open(file, "r") as container:
                streams = container.streams.video
                moving = [s for s in streams if not s.disposition & Disposition.attached_pic]
                if not moving:
                    raise UndecodableError(f"{path} has no video stream.")
                if not (codec := moving[0].codec_context):
                    raise UndecodableError(f"{path} has an unknown codec; convert it to H.264.")
                require_pixels(path, codec.width, codec.height)
                yield container, moving[0]
        except av.FFmpegError:
            raise damaged from None
        except OSError as error:  # FFmpeg seeks to before the start of an empty file
            raise damaged if error.errno == errno.EINVAL else error from None


def require_pixels(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UndecodableError(f"{path} has over {MAX_PIXELS:,} pixels a frame; shrink it.")


def packets_of(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """The stream's packets, up to its end or to where the file breaks off."""
    with suppress(av.error.InvalidDataError, av.error.EOFError):
        yield from (packet for packet in container.demux(stream) if packet.size)


def decoded(
    stream: av.VideoStream,
    packets: Iterable[av.Packet],
    first: int = 0,
    on_damage: Callable[[], None] = lambda: None,
) -> Iterator[tuple[int, av.VideoFrame]]:
    """The frames that decode, in order of showing, each with its packet's number from `first`.

    Timestamps cannot name frames: they may be missing, and they repeat in joined files.
    """
    for number, packet in enumerate(chain(packets, [None]), first):
        if packet is not None:
            packet.pts = number
        try:
            frames = stream.codec_context.decode(packet)
        except av.FFmpegError:
            on_damage()
        else:
            yield from ((frame.pts, frame) for frame in frames if frame.pts is not None)
