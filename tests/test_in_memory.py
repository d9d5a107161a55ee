"""`AddFire` and `FireDataset`: fire in the caller's own training loop."""

import ast
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import manifest
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from flamesynth import AddFire, FireDataset, InputError
from synth_backend import compose
from synth_backend.compose.config import PasteConfig
from synth_backend.compose.dice import Key
from synth_backend.compose.matching import measure_look, quick_look
from synth_backend.compose.objects import framed_objects
from synth_backend.compose.paste import paste
from synth_backend.compose.recipe import Framing
from synth_backend.compose.render import expose, render
from synth_backend.compose.sampler import sample_recipe
from synth_backend.compose.scene import Scene
from synth_backend.compose.sprites import Clips
from synth_backend.datasets.annotation import Instance
from synth_backend.datasets.images import read_image
from synth_backend.flames.library import read_library
from synth_backend.refine.refine import refine
from synth_backend.storage.images import encode_image

PICTURE = (
    np.random.default_rng(0).integers(40, 120, (12, 16, 3), np.uint8).repeat(8, 0).repeat(8, 1)
)


@pytest.fixture(scope="module")
def add_fire(library):
    return AddFire(library, p=1)


def test_an_item_is_pastes_sample_before_jpeg(library, backgrounds, tmp_path):
    options = {"count": 12, "size": (64, 48), "seed": 3}
    data, out = FireDataset(library, backgrounds, **options), tmp_path
    paste(library, backgrounds, out, workers=1, **options)
    for sample, row in zip(data, manifest(out), strict=True):
        assert encode_image(sample.image, ".jpg") == (out / f"images/{row['id']}.jpg").read_bytes()
        assert (sample.instances == read_image(out / f"instances/{row['id']}.png")[..., 0]).all()
        assert sample.boxes.tolist() == row["boxes"]
        assert sample.classes == ["fire"] * len(row["boxes"])
    assert (data[-1].image == data[np.int64(11)].image).all()


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_loader_batches_the_same_samples(library, backgrounds, start):
    data = FireDataset(library, backgrounds, count=8, size=(48, 32))
    expected = np.stack([sample.image for sample in data])
    batches = list(DataLoader(data, 4, num_workers=2, multiprocessing_context=start))
    assert (torch.cat([batch.image for batch in batches]).numpy() == expected).all()
    assert (batches[1].mask[2].numpy() == data[6].mask).all()


def test_the_splits_share_no_source(library, backgrounds):
    def sources(split):
        stream = FireDataset(library, backgrounds, size=(32, 32), split=split)._stream
        return {key for index in range(30) for key in stream.sample(index, split)[0].sources}

    assert sources("train").isdisjoint(sources("val"))
    plain = {"negatives": 1, "keep_scene": True, "count": 9}
    assert (
        len({s.image.tobytes() for s in FireDataset(library, backgrounds, split="val", **plain)})
        == 1
    )
    with pytest.raises(InputError, match="`split='val'` needs 5 different"):
        FireDataset(library, backgrounds / "1.png", split="val")


@pytest.mark.parametrize("workers", [0, 2])
def test_workers_share_one_memory_budget(library, backgrounds, workers):
    data = FireDataset(library, backgrounds, count=60, size=(96, 96), cache_gb=0.0004)
    caches = data._stream.clips.cache, data._stream.backgrounds.cache

    def held(_):
        return sum(cache._held.currsize for cache in caches)

    most = max(DataLoader(data, 10, num_workers=workers, collate_fn=held))
    assert 0.5 * 400_000 < most * max(workers, 1) <= 400_000


@given(st.integers(0, 10**9), st.sampled_from(["flipped", "planar", "sparse", "frozen"]))
def test_any_strides_give_the_same_sample_and_stay_untouched(add_fire, index, layout):
    image = {
        "flipped": PICTURE[::-1, :, ::-1].copy()[::-1, :, ::-1],
        "planar": PICTURE.transpose(2, 0, 1).copy().transpose(1, 2, 0),
        "sparse": PICTURE.repeat(2, 1)[:, ::2],
        "frozen": np.broadcast_to(PICTURE.copy(), PICTURE.shape),
    }[layout]
    sample, expected = add_fire(image, index), add_fire(PICTURE.copy(), index)
    assert (image == PICTURE).all() and not np.shares_memory(sample.image, image)
    assert (sample.image == expected.image).all() and sample.mask.any()
    assert len(sample.boxes) == len(sample.classes) == sample.instances.max()
    assert (sample.masks.any(axis=0) == sample.mask).all()


def test_by_default_the_rest_of_the_scene_stays(library):
    wide = np.tile(PICTURE, (1, 4, 1))
    sample = AddFire(library, 1, at=(0.05, 0.9), height=0.3)(wide, 0)
    assert sample.mask.any() and (sample.image[:, 256:] == wide[:, 256:]).all()
    changed = AddFire(library, 1, keep_scene=False, at=(0.05, 0.9), height=0.3)(wide, 0)
    assert (changed.image[:, 256:] != wide[:, 256:]).mean() > 0.5


def test_p_is_the_chance_of_fire_and_no_fire_changes_nothing(library):
    add_fire = AddFire(library, p=0.25)
    samples = [add_fire(PICTURE) for _ in range(200)]
    negatives = [sample for sample in samples if not sample.mask.any()]
    assert len(negatives) == pytest.approx(150, abs=18)
    assert all((each.image == PICTURE).all() and each.image is not PICTURE for each in negatives)
    assert negatives[0].boxes.shape == (0, 4)


def test_the_short_cut_for_no_fire_gives_what_the_stages_would(library):
    ramp = np.arange(16 * 16 * 3).reshape(16, 16, 3).astype(np.uint8)
    scene, config = Scene(ramp, kept=True), PasteConfig().updated({"fire": {"negatives": 1}})
    recipe = sample_recipe(scene, Clips.of(read_library(library)), config, Key(0, 0))
    assert (render(recipe, scene).image == expose(recipe, scene).sample().image).all()


def test_calls_with_no_index_differ_between_workers_and_epochs_and_follow_the_seed(library):
    def epochs():
        torch.manual_seed(0)
        add_fire = AddFire(library, p=1)
        loader = DataLoader(
            range(4), num_workers=2, collate_fn=lambda _: add_fire(PICTURE).image.tobytes()
        )
        return [*loader, *loader, add_fire(PICTURE).image.tobytes()]

    first = epochs()
    assert len(set(first)) == 9 and epochs() == first


@pytest.mark.parametrize("given_as", ["boxes", "masks", "both"])
def test_the_callers_labels_are_kept_unless_the_fire_hides_them(library, given_as):
    add_fire = AddFire(library, 1, at=(0.5, 0.9), height=0.7, fire_class=9)
    flame = add_fire(PICTURE, 1).mask
    y, x = np.argwhere(flame[:-1, :-1] & flame[1:, 1:] & flame[1:, :-1] & flame[:-1, 1:])[0]
    boxes = np.array([(x, y, 2, 2), (1, 2, 5, 4), (0, 0, 128, 96)], float)
    masks = np.zeros((3, 96, 128), np.uint8)
    for mask, (left, top, wide, high) in zip(masks, boxes.astype(int), strict=True):
        mask[top : top + high, left : left + wide] = 255
    boxes[1] += 0.25 * (given_as != "masks")
    labels = {n: v for n, v in (("boxes", boxes), ("masks", masks)) if given_as in (n, "both")}
    sample = add_fire(PICTURE, 1, classes=torch.tensor([3, 4, 5]), **labels)
    assert sample.kept == (1, 2) and sample.classes == [9, 4, 5]
    assert (sample.boxes[1:] == boxes[1:]).all()
    assert given_as == "boxes" or (sample.masks[1:] == (masks[1:] > 0)).all()


def test_an_object_that_night_blacks_out_loses_its_label(library):
    for light, kept in ((0.2, (0,)), (0.001, ())):
        night = {"scene": {"night": 1, "night_light": light, "haze": 0}}
        night["decoys"] = dict.fromkeys(("hidden_fire", "lamps", "glare", "signs"), 0)
        add_fire = AddFire(library, 0, keep_scene=False, config=night)
        assert add_fire(PICTURE, boxes=[(60, 60, 20, 20)]).kept == kept


@pytest.mark.parametrize("outlined", [False, True])
def test_objects_follow_a_crop_and_a_mirror(outlined):
    def block(x, y, width, height):
        return Instance((x, y, width, height), np.ones((height, width), bool) if outlined else None)

    objects = block(40, 20, 40, 20), block(0, 0, 30, 30), block(100, 60, 20, 20)
    shown = framed_objects(objects, (200, 100), Framing(mirrored=True), (50, 50))
    assert [each.box for each in shown] == [(35, 10, 15, 10), (15, 30, 10, 10)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"image": PICTURE / 255}, "`image` is float64"),
        ({"image": PICTURE.transpose(2, 0, 1)}, r"give \(H, W, 3\)"),
        ({"boxes": [1, 2, 3, 4]}, r"`boxes` must be \(N, 4\)"),
        ({"boxes": [[0.5, 0.5, 0.1, 0.1]]}, "fractions"),
        ({"boxes": [[1, 2, 3, 4]], "classes": ["a", "b"]}, "`classes` has 2 entries"),
        ({"boxes": [[1, 2, 3, 4]] * 3, "classes": "car"}, "`classes` is 'car'; give a list"),
        ({"boxes": [[1, 2, 3, 4]], "classes": torch.tensor(3)}, "`classes` is 3; give a list"),
        ({"masks": PICTURE[..., 0]}, r"\(N, H, W\)"),
        ({"index": -1}, "`index` is -1"),
    ],
)
def test_bad_arguments_are_named(add_fire, arguments, words):
    with pytest.raises(InputError, match=words):
        add_fire(**{"image": PICTURE, **arguments})


def test_a_count_or_a_seed_that_is_not_whole_is_named_at_once(library, backgrounds):
    with pytest.raises(InputError, match="`seed` is None"):
        AddFire(library, seed=None)
    with pytest.raises(InputError, match=r"`count` is 10000\.0"):
        FireDataset(library, backgrounds, count=1e4)


def test_a_soft_mask_is_cut_at_a_half(add_fire):
    masks = np.full((1, 96, 128), 0.01)
    masks[0, :4] = 0.9
    assert add_fire(PICTURE, 1, masks=masks).boxes[-1].tolist() == [0, 0, 128, 4]


@pytest.mark.parametrize("labels", ["boxes", "classes", "masks"])
def test_a_batch_says_how_to_get_each_samples_labels(add_fire, labels):
    batch = torch.utils.data.default_collate([add_fire(PICTURE, index) for index in range(2)])
    with pytest.raises(InputError, match="collate_fn=list"):
        getattr(batch, labels)


def test_add_fire_reads_no_file_once_it_is_made(library, tmp_path):
    add_fire = AddFire(shutil.copytree(library, tmp_path / "flames"), p=1, frames=2)
    shutil.rmtree(tmp_path / "flames")
    assert all(add_fire(PICTURE).mask.any() for _ in range(40))
    assert {len(clip.developed_frames) for clip in add_fire._clips} == {2}


def test_numpy_integers_serve_as_counts_and_seeds(library, backgrounds, tmp_path):
    out = paste(library, backgrounds, tmp_path, count=np.int64(2), seed=np.int32(1), workers=1)
    assert len(manifest(out)) == 2


def test_a_region_must_be_a_file(library):
    with pytest.raises(InputError, match="`region` must be the path"):
        AddFire(library, region=np.ones((4, 4), bool))


def test_a_strip_gives_the_look_of_the_whole():
    rng = np.random.default_rng(0)
    picture = np.kron(rng.choice([60.0, 190.0], (12, 16)), np.ones((40, 40)))
    picture = np.dstack([(picture + rng.normal(0, 4, picture.shape)).astype(np.uint8)] * 3)
    quick, whole = quick_look(picture), measure_look(picture)
    assert (quick.noise, quick.blur) == pytest.approx((whole.noise, whole.blur), abs=0.3)
    assert quick.monochrome


def test_nothing_global_changes_in_the_host(library):
    script = """
import json, logging, multiprocessing, os, random, signal, sys, threading, warnings
import av, cv2, numba, numpy as np, PIL.Image
PIL.Image.init()

def state():
    return {name: repr(value) for name, value in {
        "environment": sorted(os.environ.items()),
        "warnings": warnings.filters,
        "logging": (logging.root.level, logging.root.handlers),
        "random": (random.getstate(), np.random.get_state()[1].tolist(), np.geterr()),
        "threads": (cv2.getNumThreads(), threading.active_count()),
        "numba": {k: v for k, v in vars(numba.config).items() if k.isupper()},
        "pillow": (sorted(PIL.Image.OPEN), PIL.Image.MAX_IMAGE_PIXELS),
        "processes": multiprocessing.get_start_method(allow_none=True),
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
        "torch": "torch" in sys.modules,
    }.items()}

numba.njit(lambda: np.ones(2) + 1)()  # Numba has its own effects when it first compiles
before = state()
import flamesynth
for keep_scene in (True, False):
    flamesynth.AddFire(sys.argv[1], p=1, keep_scene=keep_scene)(np.zeros((48, 64, 3), np.uint8))
print(json.dumps([name for name, value in state().items() if value != before[name]]))
"""
    output = subprocess.check_output([sys.executable, "-c", script, library])
    assert json.loads(output) == []


def test_every_random_range_is_a_setting():
    draws = ("even", "log", "around", "chance", "count", "uniform")
    found = [
        f"{path.name}:{call.lineno}"
        for path in Path(compose.__file__).parent.rglob("*.py")
        for call in ast.walk(ast.parse(path.read_text()))
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") in draws and call.args
        if isinstance(first := call.args[0], ast.Constant)
        or (isinstance(first, ast.Tuple) and all(isinstance(e, ast.Constant) for e in first.elts))
    ]
    assert found == []


def test_a_finer_setting_is_recorded_and_refine_uses_it(library, backgrounds, tmp_path):
    """With no ledger, refine lights only the samples that it can make again exactly."""
    tables = {"scene": {"occlusion": 1, "charring": 1}, "occluders": {"char_blotches": (0, 0.2)}}
    config = PasteConfig().updated(tables | {"fire": {"negatives": 0}})
    data = paste(library, backgrounds, tmp_path / "data", count=3, config=config, workers=1)
    job = json.loads((data / "dataset.json").read_text())["job"]
    assert (
        job["config"]["occluders"] == {"char_blotches": [0, 0.2]} and "light" not in job["config"]
    )
    next(data.glob(".*.ledger")).unlink()
    lit = refine(data, tmp_path / "lit", device="cpu")
    for image in data.glob("images/*"):
        assert image.read_bytes() != (lit / "images" / image.name).read_bytes()
