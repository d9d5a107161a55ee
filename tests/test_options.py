"""No file or setting that a command is given is dropped in silence."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from synth_backend.compose.config import PasteConfig
from synth_backend.compose.paste import paste
from synth_backend.compose.site import Site
from synth_backend.errors import InputError
from synth_backend.storage.videos import video_writer


@pytest.fixture
def pasting(library, backgrounds, tmp_path):
    """A `paste` command line, with a config of this text."""

    def pasting(line, config="", out="out"):
        (tmp_path / "c.toml").write_text(config)
        Image.new("L", (8, 8), 255).save(tmp_path / "m.png")
        words = [tmp_path / word if word == "m.png" else word for word in line.split()]
        inputs = "--flames", library, "--backgrounds", backgrounds / "1.png"
        return "paste", *inputs, "--config", tmp_path / "c.toml", "--out", tmp_path / out, *words

    return pasting


def recipes(folder):
    rows = (folder / "manifest.jsonl").read_text().splitlines()
    return [json.loads(row)["recipe"] for row in rows]


@pytest.mark.parametrize(
    ("line", "config", "words"),
    [
        ("--at 0.2,0.8 --at=0.7,0.8", "", "--at is given as 0.2,0.8 and as 0.7,0.8"),
        ("--keep-scene", "[camera]\nnoise = 9", "--keep-scene leaves no use for [camera] noise"),
        ("--keep-scene", "[smoke]\nplume = 0.7", "[smoke] plume"),
        ("--blend add", "[fire]\nexposure = 2", "--blend add leaves no use for [fire] exposure"),
        ("--occluder m.png", "[smoke]\nveil = 1", "--occluder"),
        ("--region m.png", "[scene]\nzoom = 0.5", "--region"),
        ("--at 0.5,0.8", "[fire]\nanother_fire = 1", "--at"),
        ("--height 0.2", "[fire]\nheight = 0.5", "--height"),
        ("--video", "[scene]\nnight = 1", "--video leaves no use for [scene] night"),
        ("--video --negatives 0.3", "", "--negatives"),
        ("--video --workers 2", "", "--workers"),
        ("--video --growth 3", "", "--growth needs --ignite-at"),
    ],
)
def test_paste_refuses_what_it_would_ignore(refused, pasting, tmp_path, line, config, words):
    assert words in refused(*pasting(line, config))
    assert not (tmp_path / "out").exists()


def test_no_command_drops_one_of_two_values_in_silence(refused, tmp_path, capsys):
    twice = ("--backgrounds", tmp_path, "--backgrounds", tmp_path.parent)
    assert "it takes one value" in refused("train", *twice)
    refused("render", "--seed", 1, "--seed", 2)
    assert "--seed is given as 1 and as 2; the last is used" in capsys.readouterr().err
    assert "opposites" in refused("import-footage", tmp_path, "--real", "--synthetic")


def test_what_agrees_is_accepted(run, pasting, tmp_path):
    config = "[smoke]\nplume = 0\n[scene]\nzoom = 1"
    run(*pasting("--count 1 --keep-scene --keep-scene --at 0.5,0.8 --at .5,.8", config))
    assert len(recipes(tmp_path / "out")) == 1


def test_python_is_refused_too(library, backgrounds, tmp_path):
    config = PasteConfig().updated({"decoys": {"lamps": 1}})
    with pytest.raises(InputError, match="lamps"):
        paste(library, backgrounds, tmp_path, config=config, blend="cut")
    with pytest.raises(InputError, match="one fire"):
        Site(at=[(0.2, 0.8), (0.7, 0.8)])


def test_a_chosen_value_that_equals_the_default_is_honoured(run, pasting, tmp_path):
    line = "--count 6 --workers 1 --negatives 0 --keep-scene"
    run(*pasting(line, out="usual"))
    run(*pasting(line, "[fire]\nmottling = [0.0, 0.8]", out="chosen"))
    usual, chosen = (
        max(fire["mottling"] for recipe in recipes(tmp_path / name) for fire in recipe["fires"])
        for name in ("usual", "chosen")
    )
    assert usual == 0 and chosen > 0.3


def test_predict_takes_a_folder_of_videos_and_pictures(run, trained, backgrounds, tmp_path, caplog):
    folder = tmp_path / "in"
    for name in ("a.mp4", "deep/a.mp4"):
        with video_writer(folder / name, 10) as add_frame:
            add_frame(np.zeros((48, 64, 3), np.uint8))
    shutil.copy(backgrounds / "1.png", folder / "b.png")
    (folder / "empty.mkv").touch()
    run("predict", trained, folder, "--out", tmp_path / "out")
    masks = tmp_path / "out" / "masks"
    found = {path.relative_to(masks).as_posix() for path in masks.rglob("*.png")}
    assert found == {"a/frame-0000000.png", "deep/a/frame-0000000.png", "b.png"}
    assert (tmp_path / "out" / "tables" / "deep" / "a.csv").exists()
    assert "empty.mkv is damaged" in caplog.text


def test_predictions_never_go_beside_a_datasets_images(run, refused, trained, cut_data, tmp_path):
    for format in ("yolo", "voc"):
        run("export", cut_data, "--format", format, "--out", tmp_path / format)
    (tmp_path / "unlabelled" / "Images").mkdir(parents=True)
    for out in (tmp_path / "yolo", tmp_path / "voc", tmp_path / "unlabelled"):
        line = "predict", trained, cut_data / "images", "--out", out, "--overwrite"
        assert "true labels" in refused(*line) and not (out / "masks").exists()


def test_import_footage_takes_a_folder(run, library, tmp_path):
    (tmp_path / "in").mkdir()
    for name, video in zip(("a.mp4", "b.3gp"), sorted(library.rglob("video.mp4")), strict=False):
        shutil.copy(video, tmp_path / "in" / name)
    line = "import-footage", tmp_path / "in", "--synthetic", "--workers", 1
    assert "2 clips" in run(*line, "--out", tmp_path / "out")


def test_pairs_takes_a_folder_of_videos(run, backgrounds, tmp_path):
    for name in "13":
        scene = np.array(Image.open(backgrounds / f"{name}.png"))
        with video_writer(tmp_path / "in" / f"{name}.mp4", 5) as add_frame:
            add_frame(scene)
            scene[30:70, 40:70] = (255, 160, 30)
            scene[45:65, 48:62] = (255, 245, 200)
            add_frame(scene)
    run("pairs", "--video", tmp_path / "in", "--workers", 1, "--out", tmp_path / "out")
    assert len((tmp_path / "out" / "manifest.jsonl").read_text().splitlines()) == 2
