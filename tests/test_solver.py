from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.physics import measure_pool
from synth_backend.flames.advection import advect
from synth_backend.flames.detail import FLAME, FULL, Volume
from synth_backend.flames.direct import march
from synth_backend.flames.domain import Domain
from synth_backend.flames.fire import Fire
from synth_backend.flames.layers import bounding_box, fire_mask
from synth_backend.flames.presets import PRESETS
from synth_backend.flames.pressure import Projection
from synth_backend.flames.radiance import SHEET_FUEL, SHEET_WEIGHT, Radiance
from synth_backend.flames.spec import SHAPES, FlameSpec
from synth_backend.flames.view import View
from synth_backend.interpolation import interpolate4


@numba.njit
def sample(grid, x, y, z):
    return interpolate4(grid, (x, y, z))


@given(st.tuples(*[st.floats(-3, 9, width=32)] * 3), st.sampled_from([np.float32, np.uint16]))
def test_interpolation_is_exact_on_a_linear_field_and_clamps(point, dtype):
    z, y, x = np.mgrid[:4, :5, :6]
    grid = np.stack([x, y, z, x + 2 * y + 3 * z], axis=-1).astype(dtype)
    inside = np.clip(point, 0, (5, 4, 3))
    assert sample(grid, *point) == pytest.approx([*inside, inside @ (1, 2, 3)], abs=1e-4)


def test_projection_removes_a_gradient_and_keeps_a_vortex():
    z, y, x = np.mgrid[:30, :33, :35] - np.array([15, 16, 17])[:, None, None, None]
    bump = np.exp(-(x**2 + y**2 + z**2) / 40)
    fields = np.zeros((30, 33, 35, 8), np.float32)
    vortex = np.stack([-y * bump, x * bump, 0 * bump], axis=-1)
    fields[..., :3] = vortex + np.stack([x * bump, y * bump, z * bump], axis=-1)
    Projection((30, 33, 35))(fields)
    assert np.abs(fields[..., :3] - vortex).max() < 0.06 * np.abs(vortex).max()


def test_advection_carries_a_blob_at_the_flows_speed():
    z, y, x = np.mgrid[:20, :12, :24]
    fields, scratch, out = np.zeros((3, 20, 12, 24, 8), np.float32)
    fields[..., 0], fields[..., 2] = 2.5, 1.5
    fields[..., 3] = np.exp(-((x - 8) ** 2 + (y - 6) ** 2 + (z - 8) ** 2) / 12)
    advect(fields, 1.0, scratch, out)
    expected = np.exp(-((x - 10.5) ** 2 + (y - 6) ** 2 + (z - 9.5) ** 2) / 12)
    assert np.abs(out[..., 3] - expected).max() < 0.07


def test_the_marcher_matches_the_closed_form_for_a_uniform_slab():
    domain = Domain((20, 20, 20), 0.05, (0, 0, 0), 20, 1, 0)
    voxels = np.full((40, 40, 40, 4), np.array([0.1, 0.5, 0.02, 0]) * FULL, np.uint16)
    radiance = Radiance(np.tile([4.0, 2.0, 1.0], (32, 1)), flame_opacity=5, smoke_opacity=40)
    view = View.framing(FlameSpec(elevation=0, distance=50), domain, (17, 17))
    volume = Volume(voxels, np.full((20, 20, 20), FLAME, np.uint8), 2)
    sheet = np.interp(0.1, SHEET_FUEL, SHEET_WEIGHT)
    depth = 5 * sheet + 40 * 0.02
    opacity = 1 - np.exp(-depth)
    expected = [*(np.array([4, 2, 1]) * sheet * opacity / depth), opacity]
    assert march(volume, domain, radiance, view)[8, 8] == pytest.approx(expected, rel=0.12)


@pytest.mark.parametrize("name", PRESETS)
def test_presets_start_developed_and_stay_clear_of_the_walls(name):
    fire = Fire(replace(PRESETS[name], elevation=0, azimuth=0, distance=50), 48, (96, 96))
    areas = []
    for volume in fire.volumes(8):
        layers = fire.draw(volume)
        areas.append(fire_mask(layers).sum())
        corners = fire.domain.origin + np.outer([0, 1], fire.domain.cells) * fire.domain.cell
        (left, bottom), (right, top) = fire.view.project(corners - fire.domain.cell / 2)
        box = bounding_box(fire_mask(layers))
        assert left + 1 < box[0] and top + 1 < box[1] and box[2] < right - 1 and box[3] < bottom
    assert areas[0] > 0.5 * np.median(areas) > 10


def extreme(name):
    about = {name: about for name, _, about in FlameSpec.described()}[name]
    return st.sampled_from([about.low, about.high])


@given(
    st.builds(
        FlameSpec,
        shape=st.sampled_from(SHAPES),
        **{n: extreme(n) for n in ("size", "intensity", "wind", "turbulence", "premixing")},
        **{n: extreme(n) for n in ("colour_temperature", "elevation", "distance")},
    )
)
def test_specs_at_their_limits_burn_and_stay_finite(spec):
    fire = Fire(spec, 24, (48, 48))
    layers = fire.draw(fire.volume())
    assert np.isfinite(layers).all() and layers.min() >= 0 and layers[..., 3].max() <= 1
    assert fire_mask(layers).any()


def test_wind_leans_the_flame():
    def lean(wind):
        fire = Fire(FlameSpec(wind=wind, elevation=0), 32, (64, 64))
        columns = np.nonzero(sum(fire_mask(fire.draw(v)) for v in fire.volumes(5)))[1]
        return columns.mean() - fire.view.project(np.zeros(3))[0]

    assert lean(-2) < -2 < 2 < lean(2)


def test_a_fire_grows_from_ignition():
    fire = Fire(FlameSpec(growth=2, frame_rate=5), 40, (96, 96))
    areas = [fire_mask(fire.draw(volume)).sum() for volume in fire.volumes(15)]
    assert 0 < areas[0] < 0.3 * np.mean(areas[-4:])


def test_a_pool_fire_follows_heskestad_and_puffs():
    height, frequency = measure_pool(diameter=1.0, intensity=1.0, grid=48, cycles=25)
    assert height == pytest.approx(3.7 - 1.02, rel=0.2)
    assert frequency == pytest.approx(1.5, rel=0.3)
