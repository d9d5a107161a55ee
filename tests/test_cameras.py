"""Pictures and videos as cameras and recorders save them."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageFile
from pillow_heif import register_heif_opener

from synth_backend.datasets.formats.masks import read_mask
from synth_backend.datasets.images import read_image
from synth_backend.storage.decoding import UndecodableError
from synth_backend.storage.images import is_plain, read_values
from synth_backend.storage.media import named_images, named_media
from synth_backend.storage.videos import Video

register_heif_opener()  # to save HEIC

NOISE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
ORANGE, ORANGE_IN_P3 = (255, 120, 0), (238, 128, 49)
TO_BT2020 = np.array(  # ITU-R BT.2087
    [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
)


def flat(colour, size=(64, 48)):
    return np.full((*size[::-1], 3), colour, np.uint8)


def ramp(count, first=0, size=(64, 48)):
    """Frames that say which they are: number n has the level 4n."""
    return [flat(4 * n, size) for n in range(first, first + count)]


def film(path, frames, stamps=None, rate=25, codec="libx264", turn=None, **tags):
    """`stamps` count frames of the `rate`. A frame is an RGB array, or else FFmpeg's own."""
    frames = [
        av.VideoFrame.from_ndarray(f).reformat(format="yuv420p") if type(f) is np.ndarray else f
        for f in frames
    ]
    with av.open(str(path), "w") as container:
        options = {"g": "10", "bf": "2", "x264-params": "scenecut=0:b-adapt=0:qp=4"}
        stream = container.add_stream(codec, rate=rate, options=options)
        shape = {"width": frames[0].width, "height": frames[0].height}
        for name, value in {**shape, "pix_fmt": frames[0].format.name, **tags}.items():
            setattr(stream.codec_context, name, value)
        for frame, stamp in zip(frames, stamps or range(len(frames)), strict=True):
            frame.pts, frame.time_base = stamp, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if turn:  # the matrix in the track header
        data, at = path.read_bytes(), path.read_bytes().index(b"tkhd") + 44
        a, b, c, d = (65536 * each for each in turn)
        path.write_bytes(data[:at] + struct.pack(">5i", a, b, 0, c, d) + data[at + 20 :])
    return path


def numbers(video):
    """Which frames of a ramp it shows, once every way of asking has been found to agree."""
    frames = list(video.frames())
    assert len(frames) == len(video.times) and (np.diff(video.times) > 0).all()
    assert video.duration == pytest.approx(len(frames) / video.frame_rate, abs=0.003)
    for index, frame in enumerate(frames):
        assert np.array_equal(video.frame(index), frame)
    return [round(frame.mean() / 4) for frame in frames]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "flv", "3gp", "h264"])
def test_each_container_gives_every_frame_at_its_rate(tmp_path, suffix):
    film(tmp_path / f"v.{suffix}", ramp(24), rate=12)
    video = Video.open(named_media(tmp_path)["v"])
    assert numbers(video) == [*range(24)]
    assert video.frame_rate == 12 and video.times[6] == pytest.approx(0.5, abs=0.002)


def test_a_stream_that_starts_between_key_frames_starts_at_the_next(tmp_path):
    path = film(tmp_path / "v.ts", ramp(30))
    with av.open(str(path)) as container:
        fourth = [packet.pos for packet in container.demux(video=0)][3]
    path.write_bytes(path.read_bytes()[fourth:])
    video = Video.open(path)
    assert numbers(video) == [*range(10, 30)] and video.duration == pytest.approx(0.8)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_an_hours_hole_is_no_footage(tmp_path, suffix, caplog):
    stamps = [*range(10), *range(90_010, 90_020)]
    video = Video.open(film(tmp_path / f"v.{suffix}", ramp(20), stamps))
    assert numbers(video) == [*range(20)] and video.duration == pytest.approx(0.8)
    assert f"v.{suffix} has no frames for 3600.0 s" in caplog.text


@pytest.mark.parametrize("suffix", ["ts", "mkv", "h264"])
def test_joined_files_play_in_turn_at_the_first_size(tmp_path, suffix):
    sizes = (64, 48), (64, 48) if suffix == "mkv" else (96, 64)  # Matroska has only one header
    parts = [film(tmp_path / f"{n}.{suffix}", ramp(20, 20 * n, sizes[n])) for n in (0, 1)]
    parts[0].write_bytes(b"".join(part.read_bytes() for part in parts))
    video = Video.open(parts[0])
    assert numbers(video) == [*range(40)] and video.duration == pytest.approx(1.6)
    assert video.frame(39).shape == (48, 64, 3)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 12), min_size=3, max_size=15))
def test_a_variable_rate_keeps_its_times(tmp_path_factory, steps):
    stamps = np.cumsum([0, *steps]).tolist()
    video = Video.open(film(tmp_path_factory.mktemp("v") / "v.mkv", ramp(len(stamps)), stamps))
    assert numbers(video) == [*range(len(stamps))]
    assert video.times == pytest.approx([stamp / 25 for stamp in stamps])


def test_a_camera_that_slows_down_has_no_gaps(tmp_path):
    stamps = [*range(20), *range(69, 300, 50)]
    assert Video.open(film(tmp_path / "v.mkv", ramp(25), stamps)).times[-1] == 269 / 25


def test_pauses_between_pairs_of_frames_are_gaps(tmp_path):
    stamps = [1500 * (n // 2) + n % 2 for n in range(20)]
    assert Video.open(film(tmp_path / "v.mkv", ramp(20), stamps)).duration == pytest.approx(0.8)


def test_a_picture_of_floats_is_not_black(tmp_path):
    Image.fromarray(np.float32([[0, 0.2, 1]])).save(tmp_path / "a.tif")
    assert read_image(tmp_path / "a.tif")[0, :, 0].tolist() == [0, 51, 255]


def test_a_recorders_transport_stream_is_found_in_a_folder(tmp_path):
    film(tmp_path / "v.ts", ramp(5)).rename(tmp_path / "v.TRP")
    assert len(Video.open(named_media(tmp_path)["v"]).times) == 5


def test_a_damaged_stretch_is_left_out(tmp_path, caplog):
    path = film(tmp_path / "v.mp4", ramp(50))
    with av.open(str(path)) as container:
        places = [packet.pos for packet in container.demux(video=0)]
    data = bytearray(path.read_bytes())
    data[places[10] : places[30]] = bytes(places[30] - places[10])
    path.write_bytes(data)
    video = Video.open(path)
    assert numbers(video) == [*range(10), *range(30, 50)] and video.duration == pytest.approx(1.2)
    assert "v.mp4 cannot be decoded" in caplog.text


def test_a_sound_mp4_is_opened_without_decoding_it(tmp_path, monkeypatch):
    monkeypatch.delattr("synth_backend.storage.timeline.decoded")
    assert len(Video.open(film(tmp_path / "v.mp4", ramp(30))).times) == 30


@pytest.mark.parametrize("content", [b"", b"export {}\n"])
def test_what_is_no_video_is_named(tmp_path, content):
    (tmp_path / "v.mp4").write_bytes(content)
    with pytest.raises(UndecodableError, match=r"v\.mp4 is damaged"):
        Video.open(tmp_path / "v.mp4")


@pytest.mark.parametrize(
    ("turn", "shown"),
    [
        (None, lambda picture: picture),
        ((0, 1, -1, 0), lambda picture: np.rot90(picture, -1)),
        ((-1, 0, 0, -1), lambda picture: np.rot90(picture, 2)),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_pixels_are_made_square_and_then_turned(tmp_path, turn, shown):
    stored, wide = flat(0, (32, 48)), flat(0)
    stored[:16, :16] = wide[:16, :32] = 200
    path = film(tmp_path / "v.mp4", [stored], turn=turn, sample_aspect_ratio=Fraction(2))
    assert np.abs(Video.open(path).frame(0) - shown(wide).astype(int)).mean() < 2


def planar(signal, red, blue, full=False, bits=8):
    """A frame of one R'G'B' colour, by the matrix with these weights of red and blue."""
    luma = np.dot(signal, [red, 1 - red - blue, blue])
    chroma = np.array([(signal[2] - luma) / (2 - 2 * blue), (signal[0] - luma) / (2 - 2 * red)])
    values = [255 * luma if full else 16 + 219 * luma, *(128 + chroma * (255 if full else 224))]
    frame = av.VideoFrame(64, 48, "yuv420p" if bits == 8 else "yuv420p10le")
    for plane, value in zip(frame.planes, values, strict=True):
        level = np.array([round(value * 2 ** (bits - 8))], "u1" if bits == 8 else "<u2")
        plane.update(level.repeat(plane.buffer_size // level.nbytes).tobytes())
    return frame


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(("matrix", "weights"), [(1, (0.2126, 0.0722)), (6, (0.299, 0.114))])
def test_the_colour_matrix_and_range_are_the_files(tmp_path, matrix, weights, full):
    frame = planar(np.divide((230, 120, 20), 255), *weights, full)
    path = film(tmp_path / "v.mp4", [frame], colorspace=matrix, color_range=1 + full)
    assert Video.open(path).frame(0)[24, 32] == pytest.approx((230, 120, 20), abs=3)


def pq(nits):
    power = (nits / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(nits):
    shown = nits / 1000
    scene = shown * np.dot(shown, [0.2627, 0.678, 0.0593]) ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


@pytest.mark.parametrize(("transfer", "curve"), [(16, pq), (18, hlg)])
def test_hdr_keeps_its_middle_tones_and_rolls_off_its_highlights(tmp_path, transfer, curve):
    colours = np.array([(128, 128, 128), (170, 110, 60)])
    nits = [*(203 * ((colours / 255 + 0.055) / 1.055) ** 2.4 @ TO_BT2020.T)]
    nits += [np.full(3, level) for level in (203.0, 400.0, 1000.0)]
    frames = [planar(curve(each), 0.2627, 0.0593, bits=10) for each in nits]
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9}
    shown = np.array(
        [f[24, 32] for f in Video.open(film(tmp_path / "v.mp4", frames, **tags)).frames()]
    )
    assert np.abs(shown[:2] - colours).max() <= 10
    assert 225 < shown[2, 1] < shown[3, 1] <= shown[4, 1] >= 250


def profile(wide):
    """Little CMS's own sRGB, or that with the colorants of Display P3."""
    data = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    colorants = {
        b"rXYZ": (0.51512, 0.2412, -0.00105),
        b"gXYZ": (0.29198, 0.69225, 0.04189),
        b"bXYZ": (0.1571, 0.06657, 0.78407),
    }
    for tag, values in colorants.items() if wide else ():
        (at,) = struct.unpack_from(">I", data, data.index(tag) + 4)
        struct.pack_into(">3i", data, at + 8, *(round(65536 * each) for each in values))
    return bytes(data)


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "heic", "avif"])
def test_a_profile_is_applied(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    options = {} if suffix == "tif" else {"quality": 100}
    Image.fromarray(flat(ORANGE_IN_P3)).save(path, icc_profile=profile(True), **options)
    assert read_image(path)[9, 9] == pytest.approx(ORANGE, abs=8)
    assert not is_plain(path)


@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_colour_tags_are_applied(tmp_path, suffix):
    path, picture = tmp_path / f"a.{suffix}", Image.fromarray(flat((190, 125, 70)))
    if suffix == "heic":
        picture.save(path, quality=100, color_primaries=12, transfer_characteristics=13)
    else:
        picture.save(path, quality=100)
        path.write_bytes(path.read_bytes().replace(b"nclx\0\x01", b"nclx\0\x0c"))
    picture.save(tmp_path / "same.png", icc_profile=profile(True))
    expected = read_image(tmp_path / "same.png")[9, 9]
    assert expected[2] < 62 and read_image(path)[9, 9] == pytest.approx(expected, abs=3)


@pytest.mark.parametrize("tag", [None, profile(False), b"not a profile"], ids=["no", "sRGB", "bad"])
def test_an_srgb_picture_keeps_its_bytes(tmp_path, tag):
    Image.fromarray(NOISE).save(tmp_path / "a.png", icc_profile=tag)
    assert np.array_equal(read_image(tmp_path / "a.png"), NOISE) and is_plain(tmp_path / "a.png")


def test_a_masks_profile_is_ignored(tmp_path):
    mask = flat(0)
    mask[:10], mask[20:] = (128, 0, 0), (0, 128, 0)
    Image.fromarray(mask).save(tmp_path / "m.png", icc_profile=profile(True))
    assert np.array_equal(read_values(tmp_path / "m.png"), mask)
    assert read_mask(tmp_path / "m.png", ["128,0,0"]).sum() == 640


@pytest.mark.parametrize("how", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_more(tmp_path, how):
    path = tmp_path / "a.jpg"
    Image.fromarray(NOISE).save(path, **how)
    data, whole = path.read_bytes(), read_image(path)
    for lost in (1, 2):
        path.write_bytes(data[:-lost])
        assert np.array_equal(read_image(path), whole)
    for lost in (6, 40, 300, len(data) // 2):
        path.write_bytes(data[:-lost])
        assert not is_plain(path)
        with pytest.raises(UndecodableError, match=r"a\.jpg"):
            read_image(path)
    assert not ImageFile.LOAD_TRUNCATED_IMAGES


def test_only_an_exif_turn_makes_a_jpeg_less_than_plain(tmp_path):
    path, turned = tmp_path / "a.jpg", Image.Exif()
    Image.fromarray(NOISE).save(path, exif=b"Exif\0\0not a TIFF", dpi=(72, 72))
    assert is_plain(path) and read_image(path).shape == NOISE.shape
    turned[274] = 6
    Image.fromarray(NOISE).save(path, exif=turned)
    assert not is_plain(path)


def test_every_type_of_picture_is_found_in_a_folder(tmp_path, caplog):
    suffixes = ("avif", "JFIF", "gif", "ppm", "mpo", "jp2", "tga", "jpe")
    for suffix in suffixes:
        Image.fromarray(flat(ORANGE)).save(tmp_path / f"{suffix}.{suffix}")
    film(tmp_path / "clip.h264", ramp(2))
    (tmp_path / "weights.h5").touch()
    found = named_images(tmp_path)
    assert set(found) == set(suffixes) and "clip.h264 is a video" in caplog.text
    for path in found.values():
        assert read_image(path)[9, 9] == pytest.approx(ORANGE, abs=4)
