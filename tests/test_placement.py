"""OSPNet, and drawing places from it."""

import json

import cv2
import numpy as np
import pytest
from helpers import TINY, manifest, tree
from hypothesis import given
from hypothesis import strategies as st

from segmentation.train import train
from synth_backend.compose.config import PasteConfig
from synth_backend.compose.dice import Dice
from synth_backend.compose.paste import paste
from synth_backend.compose.placing import PlacementMap
from synth_backend.compose.recipe import Framing
from synth_backend.compose.site import Site
from synth_backend.datasets.images import read_image
from synth_backend.flames.library import read_library
from synth_backend.placement.model import Backbone
from synth_backend.placement.placer import OspPlacer
from synth_backend.storage.images import write_image, write_mask
from synth_backend.training.weights import read_tensors

FLAME = np.ones((3, 2), bool)


def landscape(horizon, size=192):
    """Blue sky over a green field."""
    rng = np.random.default_rng(0)
    picture = np.linspace((70, 130, 230), (190, 215, 245), size)[:, None].repeat(size, axis=1)
    field = cv2.GaussianBlur(rng.normal(1, 0.5, (size, size)), (0, 0), 0.8)[..., None] * (
        90,
        110,
        50,
    )
    row = round(horizon * size)
    picture[row:] = field[row:]
    return picture.clip(0, 255).astype(np.uint8)


def bases(folder):
    flames = (fire["flames"][0] for row in manifest(folder) for fire in row["recipe"]["fires"])
    return np.array([(flame["x"], flame["y"], flame["height"]) for flame in flames])


@given(st.integers(0, 1000), st.floats(0.02, 1), st.floats(1, 3))
def test_a_draw_obeys_the_region_and_the_heights_whatever_the_network_says(seed, low, ratio):
    rng = np.random.default_rng(seed)
    maps = np.dstack(
        [rng.normal(0, 30, (8, 8)), rng.normal(-1, 3, (8, 8)), rng.uniform(0.25, 2, (8, 8))]
    )
    region = rng.random((20, 30)) < 0.02
    region[rng.integers(20), rng.integers(30)] = True
    x, y, height = PlacementMap(maps.astype(np.float32), (30, 20)).draw(
        Dice(seed), (low, low * ratio), None, region
    )
    assert region[int(y * 20), int(x * 30)] and low <= height <= low * ratio


def test_prospects_follow_the_framing():
    maps = np.zeros((20, 20, 3), np.float32)
    maps[..., 0], maps[..., 1], maps[..., 2] = -40, np.log(0.1), 0.01
    maps[15:17, 12:14, 0] = 40  # around 0.65, 0.8 of a square background
    shown = PlacementMap(maps, (100, 100)).shown(Framing(0.5, 1, 1, mirrored=True), (64, 64))
    assert shown.draw(Dice(0), (0.01, 1), None, None) == pytest.approx((0.7, 0.6, 0.2), abs=0.07)


def test_the_shipped_placer_follows_the_horizon():
    placer = OspPlacer()
    assert placer.weights.stat().st_size < 10e6 and placer.real_fire == "none"
    means = []
    for horizon in (0.25, 0.5, 0.75):
        placement_map = placer(landscape(horizon), FLAME).shown(Framing(), (192, 192))
        x, y, _ = np.transpose(
            [placement_map.draw(Dice(n), (0.1, 0.4), None, None) for n in range(200)]
        )
        assert (y < horizon - 0.03).mean() < 0.1 and x.std() > 0.15
        means.append(y.mean())
    assert means[0] + 0.04 < means[1] < means[2] - 0.04


def test_paste_looks_at_a_background_once_and_gives_the_same_bytes_on_any_workers(
    library, tmp_path, monkeypatch
):
    for number, horizon in enumerate((0.6, 0.7)):
        write_image(tmp_path / "photos" / f"{number}.png", landscape(horizon))
    job = {
        "count": 32,
        "size": (96, 64),
        "config": PasteConfig().updated({"scene": {"mirror": 0.5}}),
    }
    two = paste(
        library, tmp_path / "photos", tmp_path / "two", placer=OspPlacer(), workers=2, **job
    )
    looks, look = [], Backbone.__call__
    monkeypatch.setattr(Backbone, "__call__", lambda *given: looks.append(1) or look(*given))
    one = paste(
        library, tmp_path / "photos", tmp_path / "one", placer=OspPlacer(), workers=1, **job
    )
    assert len(looks) == 2 and tree(one) == tree(two) and not (one / ".placer").exists()
    assert (bases(one)[:, 1] > 0.55).mean() > 0.85


@pytest.mark.parametrize("busy", ["numpy.load", "pathlib.Path.replace"])
def test_a_shared_file_that_windows_keeps_for_another_worker_is_done_without(
    library, tmp_path, monkeypatch, busy
):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    placer, picture, clip = OspPlacer(), landscape(0.6), read_library(library)[0]
    monkeypatch.setattr(placer, "_scene", lambda _: scene)
    scene = np.zeros((1, 28, 28, 48), np.float16), (96, 64)
    with placer.sharing(tmp_path), monkeypatch.context() as patch:
        patch.setattr(busy, refuse)
        assert placer.placement_map("key", lambda: picture, clip, 0).size == (96, 64)


def test_the_command_obeys_a_region_and_places_a_video_and_a_heat_map(run, library, tmp_path):
    write_image(tmp_path / "field.png", landscape(0.6))
    region = np.zeros((192, 192), bool)
    region[:, 150:] = True
    write_mask(tmp_path / "region.png", region)
    job = (
        "paste",
        "--flames",
        library,
        "--backgrounds",
        tmp_path / "field.png",
        "--placement",
        "ospnet",
    )
    run(
        *job,
        "--region",
        tmp_path / "region.png",
        "--height",
        0.2,
        "--count",
        12,
        "--out",
        tmp_path / "a",
    )
    x, y, height = bases(tmp_path / "a").T
    assert x.min() > 150 / 192 and np.median(y) > 0.6 and height == pytest.approx(0.2)
    run(*job, "--video", "--seconds", 0.1, "--out", tmp_path / "b")
    assert (
        json.loads((tmp_path / "b" / "dataset.json").read_text())["recipe"]["fires"][0]["flames"][
            0
        ]["y"]
        > 0.55
    )
    run("heatmap", tmp_path / "field.png", "--out", tmp_path / "c")
    change = np.abs(read_image(tmp_path / "c" / "field.jpg") - landscape(0.6).astype(int))
    assert change[130:].mean() > 3 * change[:90].mean()


def test_a_placer_that_saw_real_fire_marks_what_it_makes(
    run, library, backgrounds, cut_data, tmp_path
):
    for part in ("images", "masks"):
        for path in sorted((cut_data / part).iterdir())[:6]:
            write_image(tmp_path / "real" / part / path.name, read_image(path))
    run("pairs", "--photos", tmp_path / "real", "--out", tmp_path / "pairs")
    run(
        "train-placer", tmp_path / "pairs", "--steps", 2, "--batch", 1, "--out", tmp_path / "placer"
    )
    placer = OspPlacer(tmp_path / "placer")
    data = paste(
        library, backgrounds, tmp_path / "data", count=1, placer=placer, site=Site(height=0.4)
    )
    assert json.loads((data / "dataset.json").read_text())["real_fire"] == "real"
    streamed = train(
        flames=library,
        backgrounds=backgrounds,
        placer=placer,
        steps=1,
        out=tmp_path / "run",
        **TINY,
    )
    assert read_tensors(streamed / "weights.safetensors")[1]["real_fire"] == "real"
