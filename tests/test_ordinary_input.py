"""Files as people really have them, through every command that reads that kind of file."""

import json
import resource
import shutil
import struct
import subprocess
import sys
import zlib
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import TINY, iou, manifest
from PIL import Image
from pillow_heif import register_heif_opener
from pycocotools.coco import COCO

from segmentation.evaluate import evaluate
from segmentation.train import train
from synth_backend.compose.paste import paste
from synth_backend.datasets.formats.masks import read_mask
from synth_backend.datasets.images import read_image
from synth_backend.resizing import resized
from synth_backend.storage.videos import Video

register_heif_opener()  # to save HEIC

LITTER = (".DS_Store", "._photo.jpg", "Thumbs.db")


def sideways(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return image.transpose(Image.Transpose.ROTATE_90), {"exif": exif}


# By name: how the picture is saved, and how its mask is.
PICTURES = {
    "turned.JPG": sideways,
    "cmyk [1].jpg": lambda image: (image.convert("CMYK"), {}),
    "grey é.jpeg": lambda image: (image.convert("L"), {}),
    "a/same.png": lambda image: (
        Image.fromarray(np.array(image.convert("L")).astype(np.uint16) * 257),
        {},
    ),
    "b/same.png": lambda image: (image.quantize(), {}),
    "b/火/rgba.PNG": lambda image: (image.convert("RGBA"), {}),
    **{f"other.{end}.{end}": lambda image: (image, {}) for end in ("webp", "tiff", "heic")},
}
MASKS = (
    (".png", lambda mask: Image.fromarray(mask.astype(np.uint8))),
    ("_mask.png", lambda mask: Image.fromarray(mask.astype(np.uint8) * 255)),
    ("_gt.PNG", lambda mask: Image.fromarray(mask.astype(np.uint8) * 255).convert("P")),
    (".png", lambda mask: Image.fromarray((mask[..., None] * [255, 0, 0]).astype(np.uint8))),
    (".jpg", lambda mask: Image.fromarray(mask.astype(np.uint8) * 255)),
)


@pytest.fixture(scope="module")
def messy(tmp_path_factory, cut_data):
    """A dataset in all those forms, and by name each true picture and mask."""
    root, truth = tmp_path_factory.mktemp("messy") / "my data (1) ü", {}
    rows = [row for row in manifest(cut_data) if row["boxes"] and min(row["boxes"][0][2:]) > 12]
    for number, ((name, saved), row) in enumerate(zip(PICTURES.items(), rows, strict=False)):
        image, mask = (
            read_image(cut_data / "images" / f"{row['id']}.jpg"),
            read_mask(cut_data / "masks" / f"{row['id']}.png"),
        )
        stem, (ending, encoded) = name.rpartition(".")[0], MASKS[number % len(MASKS)]
        for path in (root / "images" / name, root / "masks" / name):
            path.parent.mkdir(parents=True, exist_ok=True)
            for litter in LITTER:
                path.with_name(litter).write_bytes(b"\0\5\26\7")
        picture, options = saved(Image.fromarray(image))
        picture.save(root / "images" / name, **options)
        encoded(mask).save(root / "masks" / f"{stem}{ending}")
        truth[stem] = (image, mask)
    assert len(truth) == len(PICTURES)
    return root, truth


def alike(path, image):
    """Whether it is the same picture the same way up, though grey, outlined or lit."""
    found = read_image(path)
    greys = [np.array(Image.fromarray(each).convert("L"), int) for each in (found, image)]
    edges = [np.diff(grey).ravel() for grey in greys]
    return found.shape == image.shape and (
        np.median(np.abs(greys[0] - greys[1])) < 12 or np.corrcoef(*edges)[0, 1] > 0.6
    )


def test_paste(run, messy, library, tmp_path, tmp_path_factory):
    root, truth = messy
    unlabelled = tmp_path_factory.mktemp("unlabelled") / root.name
    shutil.copytree(root / "images", unlabelled)
    run(
        "paste",
        "--flames",
        library,
        "--backgrounds",
        unlabelled,
        "--blend",
        "cut",
        "--negatives",
        1,
        "--count",
        90,
        "--seed",
        0,
        "--workers",
        1,
        "--out",
        tmp_path,
    )
    rows = {row["background"].rpartition(".")[0]: row["id"] for row in manifest(tmp_path)}
    assert len(rows) >= len(truth) - 1  # one may be held out for validation, and never drawn
    assert all(alike(tmp_path / "images" / f"{rows[name]}.jpg", truth[name][0]) for name in rows)


def test_export_and_evaluate(run, messy, tmp_path):
    root, truth = messy
    run("export", root, "--format", "coco", "--out", tmp_path / "coco")
    sets = [COCO(path) for path in (tmp_path / "coco" / "annotations").iterdir()]
    found = {
        image["file_name"].rpartition(".")[0]: (coco, image)
        for coco in sets
        for image in coco.imgs.values()
    }
    for name, (picture, mask) in truth.items():
        coco, image = found.get(name.replace("/", "_")) or found[name.rpartition("/")[2]]
        assert alike(tmp_path / "coco" / "images" / image["file_name"], picture)
        assert iou(sum(map(coco.annToMask, coco.imgToAnns[image["id"]])) > 0, mask) > 0.97
        (tmp_path / "found" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(mask).save(tmp_path / "found" / f"{name}.png")
    assert evaluate([root], predictions=tmp_path / "found")["iou"] > 0.99


def test_predict_refine_and_heatmap(run, messy, trained, tmp_path):
    root, truth = messy
    run("predict", trained, root / "images", "--out", tmp_path / "found")
    run("refine", root, "--out", tmp_path / "lit")
    run("heatmap", root / "images", "--out", tmp_path / "heat")
    for name, (picture, mask) in truth.items():
        assert alike(tmp_path / "found" / "overlays" / f"{name}.jpg", picture)
        assert alike(tmp_path / "lit" / "images" / f"{name}.png", picture)
        assert iou(read_mask(tmp_path / "lit" / "masks" / f"{name}.png"), mask) > 0.97
        assert read_image(tmp_path / "heat" / f"{name}.jpg").shape == picture.shape
    assert iou(read_mask(tmp_path / "found" / "masks" / "turned.png"), truth["turned"][1]) > 0.3


def test_train_pairs_and_inspect(run, messy, tmp_path):
    root, truth = messy
    out = train(
        [root],
        out=tmp_path / "run",
        steps=2,
        **{**TINY, "batch": 1, "crop": 70, "model": "maskrcnn"},
    )
    assert np.isfinite(
        [*json.loads((out / "metrics.jsonl").read_text().splitlines()[-1]).values()]
    ).all()
    run("pairs", "--photos", root, "--workers", 1, "--out", tmp_path / "pairs")
    for row in manifest(tmp_path / "pairs"):
        mask = read_mask(tmp_path / "pairs" / "masks" / f"{row['id']}.png")
        assert any(m.shape == mask.shape and iou(m, mask) > 0.97 for _, m in truth.values())
    run("inspect", root, "--out", tmp_path / "r.html")
    assert all(name in (tmp_path / "r.html").read_text() for name in truth)


@pytest.mark.parametrize("part", ["images/turned.JPG", "masks/turned.png"])
def test_a_corrupt_label_or_test_image_stops_a_score(refused, messy, tmp_path, part):
    broken = shutil.copytree(messy[0], tmp_path / "data")
    (broken / part).write_bytes((broken / part).read_bytes()[:90])
    (tmp_path / "nothing.json").write_text("[]")
    assert part in refused("evaluate", broken, "--predictions", tmp_path / "nothing.json")


def test_a_portrait_video_of_odd_size_and_variable_rate(
    run, library, trained, backgrounds, tmp_path
):
    picture, times = (
        resized(read_image(backgrounds / "1.png"), (101, 67)),
        [0, 40, 80, 400, 440, 900],
    )
    with av.open(str(path := tmp_path / "IMG 1.MOV"), "w", format="mov") as container:
        stream = container.add_stream("libx264", 25, width=101, height=67, pix_fmt="yuv444p")
        stream.set_display_rotation(-90)
        stream.codec_context.time_base = Fraction(1, 1000)
        for time in times:
            frame = av.VideoFrame.from_ndarray(picture)
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    run("predict", trained, path, "--out", tmp_path / "found")
    table = (tmp_path / "found" / "tables" / "IMG 1.csv").read_text().splitlines()[1:]
    assert [round(1000 * float(line.split(",")[1])) for line in table] == times
    assert read_mask(tmp_path / "found" / "masks" / "IMG 1" / "frame-0000005.png").shape == (
        101,
        67,
    )
    report = json.loads(run("evaluate", "--no-fire", path, "--run", trained, "--json"))
    assert report["fire_free_seconds"] == pytest.approx(1, abs=0.15)
    for name, more in (("stills", ("--count", 2)), ("video", ("--video",))):
        run(
            "paste",
            "--flames",
            library,
            "--backgrounds",
            path,
            "--height",
            0.2,
            *more,
            "--out",
            tmp_path / name,
        )
        assert manifest(tmp_path / name)[0]["size"] == [67, 101]
    assert alike(tmp_path / "video" / "images" / "0000000.png", np.rot90(picture, -1))
    assert Video.open(tmp_path / "video" / "video.mp4").duration == pytest.approx(1, abs=0.2)


def test_a_manifest_that_has_lost_rows_is_refused(refused, cut_data, tmp_path):
    data = shutil.copytree(cut_data, tmp_path / "data")
    (data / "manifest.jsonl").write_text("")
    assert "lost the row" in refused("train", data, "--out", tmp_path / "out")


def test_a_manifest_cannot_lead_a_command_out_of_its_folder(refused, cut_data, tmp_path):
    data = shutil.copytree(cut_data, tmp_path / "data")
    for name in ("../../escaped", str(tmp_path / "escaped")):
        (data / "manifest.jsonl").write_text(json.dumps({**manifest(cut_data)[0], "id": name}))
        assert "line 1" in refused("export", data, "--format", "yolo", "--out", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("paste --flames LIB --backgrounds HUGE", "pixels"),
        ("render --grid 4096", "--grid"),
        ("render --frames 1000000000", "--frames"),
        ("paste --flames LIB --backgrounds PHOTOS --size 99999x99999", "--size"),
    ],
)
def test_input_past_a_limit_is_refused_within_a_memory_cap(
    library, backgrounds, tmp_path, line, message
):
    Image.new("RGB", (1, 1)).save(tmp_path / "huge.png")
    png = (tmp_path / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">2I", 12_000, 12_000) + png[24:29]
    (tmp_path / "huge.png").write_bytes(
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    )
    paths = {"LIB": library, "PHOTOS": backgrounds, "HUGE": tmp_path / "huge.png"}
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "cli",
            *(paths.get(word, word) for word in line.split()),
            "--out",
            tmp_path / "out",
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert result.returncode == 1 and message in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("v.mpg", "mpeg2video"),
        ("v.avi", "libx264"),
        ("v.MTS", "libx264"),
        ("v.mp4", "libx264"),
        ("w.avi", "mpeg4"),
    ],
)
def test_seeking_finds_the_very_frame(tmp_path, name, codec):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(
            codec, rate=25, options={"g": "12", "bf": "2"}, width=64, height=48
        )
        for level in range(40):
            picture = np.full((48, 64, 3), 5 * level, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    video = Video.open(tmp_path / name)
    assert [video.frame(n).mean() for n in range(40)] == [frame.mean() for frame in video.frames()]


def test_refine_refuses_a_bare_video_and_an_export_that_is_lit(
    run, refused, library, backgrounds, tmp_path
):
    video = next(library.rglob("video.mp4"))
    assert "is a video" in refused("refine", video, "--out", tmp_path / "out")
    paste(library, backgrounds, tmp_path / "data", count=2)
    run("export", tmp_path / "data", "--format", "coco", "--out", tmp_path / "coco")
    assert "has its firelight" in refused("refine", tmp_path / "coco", "--out", tmp_path / "out")
