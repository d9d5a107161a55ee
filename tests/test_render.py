import av
import numpy as np
import pytest
from helpers import iou, tree, write_video

from synth_backend.datasets.formats.masks import read_mask
from synth_backend.datasets.images import read_image
from synth_backend.flames.layers import fire_mask, on_solid, whole_layers
from synth_backend.flames.library import read_library
from synth_backend.storage.videos import Video

SMALL = ("--frames", 3, "--size", "65x47", "--grid", 24)


def test_a_clip_holds_layers_frames_masks_and_h264(run, tmp_path):
    for colour in ("black", "white"):
        run(
            "render", "--out", tmp_path / colour, "--preset", "pool", *SMALL, "--background", colour
        )
    black, white = (read_library(tmp_path / colour)[0] for colour in ("black", "white"))
    assert tree(black.folder / "masks") == tree(white.folder / "masks")
    assert set(np.unique(read_image(black.folder / "masks" / "00000.png"))) == {0, 255}
    layers = whole_layers(black.layers_path(2), black.size)
    assert layers.max() > 1
    assert iou(fire_mask(layers), read_mask(black.folder / "masks" / "00002.png")) > 0.98
    for clip, level in ((black, 0), (white, 255)):
        frame = read_image(clip.folder / "frames" / "00002.png")
        assert frame.shape == (47, 65, 3) and (frame[0] == level).all()
        with av.open(str(clip.folder / "video.mp4")) as video:
            codec = video.streams.video[0].codec_context
            assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
            shown = [picture.to_ndarray(format="rgb24") for picture in video.decode(video=0)]
        assert len(shown) == 3 and np.abs(shown[2][:47, :65] - frame.astype(int)).mean() < 3


def test_workers_shards_and_resuming_give_the_same_bytes(run, tmp_path):
    job = ("render", "--clips", 3, *SMALL, "--out")
    run(*job, tmp_path / "one", "--workers", 1)
    run(*job, tmp_path / "two", "--workers", 2, "--seed", 0)
    for shard in ("1/2", "0/2"):
        run(*job, tmp_path / "shards", "--shard", shard, "--workers", 1)
    expected = tree(tmp_path / "one")
    assert expected == tree(tmp_path / "two") == tree(tmp_path / "shards")

    finished = tmp_path / "one" / "clip-00000" / "video.mp4"
    written = finished.stat().st_mtime_ns
    (tmp_path / "one" / "clip-00001" / "clip.json").unlink()
    (tmp_path / "one" / "clip-00001" / "masks" / "00002.png").unlink()
    run(*job, tmp_path / "one")
    assert tree(tmp_path / "one") == expected and finished.stat().st_mtime_ns == written


@pytest.fixture(scope="module")
def true_layers():
    from synth_backend.flames.fire import Fire
    from synth_backend.flames.presets import PRESETS

    fire = Fire(PRESETS["campfire"], 48, (240, 240))
    return [fire.draw(volume) for volume in fire.volumes(6)]


@pytest.mark.parametrize(("backdrop", "least"), [("black", 0.85), ("white", 0.75)])
def test_footage_is_keyed_despite_noise_and_clipping(run, tmp_path, true_layers, backdrop, least):
    rng, frames = np.random.default_rng(0), []
    for layers in true_layers:
        overexposed = layers * np.float32([3, 6, 14, 1])
        picture = on_solid(overexposed, backdrop) * 0.93 + 10 + rng.normal(0, 2, (240, 240, 3))
        frames.append(picture.clip(0, 255).astype(np.uint8))
    run(
        "import-footage",
        write_video(tmp_path / "a.mp4", frames),
        "--out",
        tmp_path / "lib",
        "--real",
    )
    (clip,) = read_library(tmp_path / "lib")
    assert (clip.real_fire, len(clip.boxes), clip.spec) == ("real", 6, None)
    for index, layers in enumerate(true_layers):
        mask = read_mask(clip.folder / "masks" / f"{index:05d}.png")
        assert iou(mask, fire_mask(layers * 3)) > least
    red = whole_layers(clip.layers_path(0), clip.size)[..., 0]
    unclipped = (true_layers[0][..., 0] > 0.1) & (true_layers[0][..., 0] < 0.25)
    assert red.max() > 2 and np.median(red[unclipped]) < 1


def test_footage_needs_a_plain_backdrop_and_a_statement(run, refused, library, tmp_path):
    grey = write_video(tmp_path / "room.mp4", [np.full((32, 32, 3), 120, np.uint8)] * 2)
    assert "room.mp4 is not a flame on black" in refused(
        "import-footage", grey, "--out", tmp_path / "a"
    )
    video = library / "clip-00000" / "video.mp4"
    for flags, provenance in (((), "unknown"), (("--synthetic",), "none")):
        run("import-footage", video, "--out", tmp_path / provenance, *flags)
        assert read_library(tmp_path / provenance)[0].real_fire == provenance


def test_a_portrait_phone_video_is_read_upright(tmp_path):
    picture = np.zeros((32, 64, 3), np.uint8)
    picture[:, :16] = 255
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 10, width=64, height=32)
        stream.set_display_rotation(-90)  # clockwise, so the left edge goes to the top
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(picture)), *stream.encode()])
    frame = Video.open(tmp_path / "a.mp4").frame(0)
    assert frame.shape == (64, 32, 3) and frame[:12].min() > 200 and frame[20:].max() < 50
