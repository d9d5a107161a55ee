from dataclasses import FrozenInstanceError

import pytest
from hypothesis import given
from hypothesis import strategies as st

from synth_backend.compose.config import PasteConfig
from synth_backend.errors import InputError
from synth_backend.flames.presets import PRESETS, load_spec, random_spec, save_spec
from synth_backend.flames.spec import FlameSpec


@given(st.integers(0, 2**31 - 1), st.integers(0, 500))
def test_random_specs_repeat_and_survive_toml(tmp_path_factory, seed, index):
    path, spec = tmp_path_factory.getbasetemp() / "spec.toml", random_spec(seed, index)
    save_spec(spec, path)
    assert load_spec(path) == spec == random_spec(seed, index) != random_spec(seed, index + 1)


def test_a_spec_is_frozen():
    with pytest.raises(FrozenInstanceError):
        FlameSpec().size = 2


def test_a_file_saved_on_windows_builds_on_its_preset(tmp_path):
    (tmp_path / "a.toml").write_bytes(b'\xef\xbb\xbfpreset = "jet"\r\nwind = 2\r\n')
    assert load_spec(tmp_path / "a.toml") == PRESETS["jet"].updated({"wind": 2.0})
    assert load_spec(tmp_path / "a.toml", "candle").shape == "wick"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size = -1", "size is -1; it must be from 0.002 to 100 m"),
        ("size = nan", "size is nan"),
        ('size = "2 m"', "must be a number"),
        ("seed = 1.5", "whole number"),
        ("soot = true", "must be a number"),
        ('shape = "disk"', "did you mean 'disc'"),
        ("color_temperature = 2000", "did you mean 'colour_temperature'"),
        ("size = 0,5", "not valid TOML"),
        ("preset = [1]", "unknown preset"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=f"a.toml.*{message}"):
        load_spec(tmp_path / "a.toml")


def test_paste_ranges_take_a_pair_or_one_number(tmp_path):
    (tmp_path / "a.toml").write_text("[fire]\nheight = 0.3\nlean = [-1, 2]\n")
    fire = PasteConfig().with_file(tmp_path / "a.toml").fire
    assert (fire.height, fire.lean, fire.green) == ((0.3, 0.3), (-1, 2), PasteConfig().fire.green)


def test_other_defaults_give_way_to_the_users_values():
    config = PasteConfig().updated({"fire": {"soft": 1}})
    fire = config.with_defaults({"fire": {"soft": 0, "embers": 0}}).fire
    assert (fire.soft, fire.embers) == (1, 0)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"camra": {}}, "did you mean 'camera'"),
        ({"night": 1}, "under a heading"),
        ({"fire": {"height": [0.5, 0.1]}}, "lower number first"),
        ({"fire": {"height": [0.1]}}, r"\[low, high\]"),
    ],
)
def test_bad_paste_ranges_name_the_cause(tables, message):
    with pytest.raises(InputError, match=message):
        PasteConfig().updated(tables)
