"""Commands other than `paste` refuse the options that they would ignore."""

import pytest


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("render --ray auto --workers 2", "--workers"),
        ("pairs --rendered 1 --fire-class fire", "--fire-class goes with --photos"),
        ("pairs --video VIDEO --seed 3", "--seed"),
        ("refine PHOTOS --flames LIB", "--flames"),
        ("refine PHOTOS --fire-class fire", "--fire-class"),
        ("refine DATA --occluder VIDEO", "no --occluder"),
        ("inspect DATA --device cuda", "--device"),
        ("train DATA --negatives 0.3", "--negatives"),
        ("train DATA --config NIGHT", "--flames"),
        ("train --flames LIB --backgrounds PHOTOS --fire-class fire", "--fire-class"),
        ("train --flames LIB --backgrounds PHOTOS --blend cut --config NIGHT", "[scene] night"),
        ("train-refiner DATA --method lgc --config MONCE", "monce"),
    ],
)
def test_it_is_refused(refused, library, backgrounds, cut_data, tmp_path, line, words):
    paths = {"LIB": library, "PHOTOS": backgrounds, "DATA": cut_data}
    paths["VIDEO"] = next(library.rglob("video.mp4"))
    for name, text in (("NIGHT", "[scene]\nnight = 0.25"), ("MONCE", "monce = 1")):
        paths[name] = tmp_path / f"{name}.toml"
        paths[name].write_text(text)
    arguments = (paths.get(word, word) for word in line.split())
    assert words in refused(*arguments, "--out", tmp_path / "out.html")
