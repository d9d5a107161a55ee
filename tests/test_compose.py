from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synth_backend.colour import to_linear, to_srgb
from synth_backend.compose.config import PasteConfig
from synth_backend.compose.matching import measure_look
from synth_backend.compose.options import PasteOptions
from synth_backend.compose.recipe import (
    Blaze,
    Camera,
    Decoy,
    Lighting,
    Puff,
    Recipe,
    Setup,
    Sprite,
)
from synth_backend.compose.render import render
from synth_backend.compose.scene import Scene
from synth_backend.compose.sprites import Moment
from synth_backend.compose.stream import Stream
from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.flames.layers import bounding_box
from synth_backend.flames.library import read_library

LIGHT = np.array([0.8, 0.2, 0.02])
SCENE = np.full((80, 120, 3), (150, 120, 90), np.uint8)
CLEAR = np.zeros((80, 120), np.uint8)
FLAME = Sprite("", 0, x=0.5, y=0.75, height=0.5)
BOX = np.zeros((80, 120), bool)
BOX[20:60, 50:70] = True


def block(opacity=0.0):
    """A flame that is an even 20 by 40 block, so that every result has a closed form."""
    return Moment(np.full((40, 20, 4), (*LIGHT, opacity), np.float32), (10, 40), 40, 1.0)


def recipe(*fires, **rest):
    return Recipe(None, fires=fires or (Blaze((FLAME,)),), **rest)


def physical(recipe, image, sprites, hidden, look, blend="physical"):
    scene = Scene(image, bool(look), occluder=hidden > 0, measure=lambda _: look)
    return render(replace(recipe, setup=Setup(sprites, blend=blend)), scene)


def test_physical_is_background_times_transmittance_plus_emission():
    sample = physical(recipe(), SCENE, block(opacity=0.5), CLEAR, None)
    expected = 255 * to_srgb(0.5 * to_linear(SCENE[0, 0] / 255) + LIGHT)
    assert np.abs(sample.image[BOX] - expected).max() <= 1
    assert (sample.mask == BOX).all() and (sample.image[~BOX] == SCENE[~BOX]).all()


def test_add_saturates_and_cut_replaces():
    flame = np.rint(255 * to_srgb(LIGHT))
    for blend, expected in (("add", np.minimum(flame + SCENE[0, 0], 255)), ("cut", flame)):
        sample = physical(recipe(), SCENE, block(), CLEAR, None, blend)
        assert np.abs(sample.image[BOX] - expected).max() <= 1
        assert (sample.mask == BOX).all() and (sample.image[~BOX] == SCENE[~BOX]).all()


def test_light_and_camera_change_the_picture_but_not_the_label():
    lighting = Lighting(ambient=(0.02,) * 3, night=True, glow=3, murk=0.3, reflection=0.2)
    decoys = tuple(
        Decoy(k, 0.15, 0.3, 0.2, (5, 1, 0), 1) for k in ("lamp", "glare", "paint", "sign")
    )
    camera = Camera(bloom=0.3, blur=1, noise=3, resolution=0.5, quality=30)
    busy = recipe(Blaze((FLAME,), embers=60), lighting=lighting, decoys=decoys, camera=camera)
    sample = physical(busy, SCENE, block(), CLEAR, None)
    assert (sample.mask == BOX).all()
    assert sample.image[40, 74, 0] > sample.image[40, 118, 0] + 30


def test_what_is_in_front_dims_the_label():
    wall = CLEAR.copy()
    wall[:, 60:] = 255
    sample = physical(recipe(), SCENE, block(), wall, None)
    assert bounding_box(sample.mask) == (50, 20, 60, 60)
    assert (sample.image[:, 60:] == SCENE[:, 60:]).all()

    cloud = Sprite("", 0, x=0.5, y=3, height=3)
    for in_front, visible in ((False, BOX.sum()), (True, 0)):
        sample = physical(recipe(smoke=(Puff(cloud, 9, in_front),)), SCENE, block(0.9), CLEAR, None)
        assert sample.mask.sum() == visible and sample.smoke[40, 30]


def test_the_label_follows_the_exposure():
    for gain, visible in ((0.015, False), (0.05, True), (100, True)):
        sample = physical(recipe(Blaze((FLAME,), (gain,) * 3)), SCENE, block(), CLEAR, None)
        assert sample.mask.any() == visible


def test_each_fire_is_one_instance_and_a_hidden_one_is_none():
    left, right = replace(FLAME, x=0.15), replace(FLAME, x=0.85)
    fires = Blaze((FLAME,), hidden=True), Blaze((left, right)), Blaze((replace(FLAME, y=0.5),))
    instances = physical(recipe(*fires), SCENE, block(), CLEAR, None).instances
    assert instances[40, 18] == instances[40, 102] != instances[10, 60]
    assert instances[55, 60] == 0 and set(np.unique(instances)) == {0, 1, 2}


def test_embers_rise_with_time():
    def sparks(age):
        fire = Blaze((replace(FLAME, y=1, height=0.6),), (3, 3, 3), embers=1, age=age, hidden=True)
        image = physical(recipe(fire), np.zeros_like(SCENE), block(), CLEAR, None).image
        return np.nonzero(image[..., 0])[0].mean()

    assert np.median(np.diff([sparks(age) for age in np.arange(0, 0.5, 0.05)])) < -1


def test_lean_tips_the_top_over():
    mask = physical(recipe(Blaze((replace(FLAME, lean=45),))), SCENE, block(), CLEAR, None).mask
    assert np.flatnonzero(mask[20]).mean() - np.flatnonzero(mask[59]).mean() == pytest.approx(
        39, abs=1
    )


@pytest.fixture(scope="module")
def stream(library, backgrounds):
    return Stream.of(read_library(library), Backgrounds.scan(backgrounds))


@given(st.integers(0, 10**7), st.integers(16, 150), st.integers(16, 150))
def test_any_sample_repeats_and_has_gapless_instances(stream, index, width, height):
    (first, a), (second, b) = (
        replace(stream, options=PasteOptions(size=(width, height))).sample(index) for _ in "ab"
    )
    assert first == second and (a.image == b.image).all() and a.image.shape == (height, width, 3)
    numbers = np.unique(a.instances[a.mask])
    assert list(numbers) == list(range(1, len(numbers) + 1))
    assert a.mask.any() == any(not fire.hidden for fire in first.fires)
    assert not (a.mask & a.smoke).any()


def test_fire_free_samples_pass_through_the_same_pipeline(stream):
    recipes = [stream.sample(index)[0] for index in range(200)]
    negatives = [each for each in recipes if all(fire.hidden for fire in each.fires)]
    assert len(negatives) / 200 == pytest.approx(PasteConfig().fire.negatives, abs=0.08)
    assert {decoy.kind for each in negatives for decoy in each.decoys} == {
        "paint",
        "lamp",
        "glare",
        "sign",
    }
    assert any(each.smoke for each in negatives) and any(each.lighting.night for each in negatives)


@pytest.mark.parametrize(("noise", "blur"), [(0, 0), (6, 0), (0, 2.5), (3, 1.5)])
def test_the_look_of_footage_is_measured(noise, blur):
    rng = np.random.default_rng(0)
    picture = np.kron(rng.choice([60.0, 190.0], (5, 6)), np.ones((50, 50)))
    picture = cv2.GaussianBlur(picture, (0, 0), np.hypot(blur, 0.6)) + rng.normal(
        0, noise, picture.shape
    )
    look = measure_look(np.dstack([picture.round().astype(np.uint8)] * 3))
    assert (look.noise, look.blur) == pytest.approx((noise, blur), abs=0.5)
    assert look.monochrome and not measure_look(SCENE).monochrome


def test_a_kept_scene_gives_the_flame_its_noise_blur_and_greyness():
    grey = np.full_like(SCENE, 40)
    dim = recipe(Blaze((FLAME,), (0.4,) * 3))
    look = replace(measure_look(grey), noise=5, blur=2)
    sample = physical(dim, grey, block(opacity=1), CLEAR, look)
    assert np.ptp(sample.image, axis=2).max() <= 1
    assert sample.image[30:50, 56:64, 0].std() == pytest.approx(5, rel=0.25)
    assert 45 < sample.image[25:55, 49].mean() < sample.image[25:55, 60].mean() - 15
    assert (
        sample.mask[BOX].all()
        and not sample.mask[:, :45].any()
        and (sample.image[:, :40] == 40).all()
    )
