import subprocess
import sys

import pytest

from synth_backend.datasets.images import read_image
from synth_backend.datasets.panoramas import write_panorama_views
from synth_backend.flames import cycles
from synth_backend.storage.media import image_files


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("render --out OUT --preset campfir", "did you mean 'campfire'"),
        ("render --out OUT --size 512", "not WxH"),
        ("render --out OUT --size 9000x9000", "from 16 to 4,096"),
        ("render --out OUT --grid 5000", "--grid is 5000"),
        ("render --out OUT --frames 0", "--frames is 0"),
        ("render --out OUT --seed -1", "--seed is -1"),
        ("render --out OUT --shard 2/2", "I from 0 to N - 1"),
        ("render --out OUT --workers 0", "--workers is 0"),
        ("render --out PHOTOS", "not empty"),
        ("paste --flames PHOTOS --backgrounds PHOTOS --out OUT", "no flame clips"),
        ("paste --flames LIB --backgrounds nowhere --out OUT", "nowhere"),
        ("paste --flames LIB --backgrounds PHOTOS --out PHOTOS", "lies in the input"),
        ("paste --flames LIB --backgrounds PHOTOS --out OUT --negatives 30", "from 0 to 1"),
        ("paste --flames LIB --backgrounds PHOTOS --out OUT --at 320,240", "--at is 320"),
        ("paste --flames LIB --backgrounds PHOTOS --out OUT --seconds 3", "needs --video"),
        ("paste --flames LIB --backgrounds PHOTOS --out OUT --video", "one image or one video"),
        ("train --out OUT", "give a dataset"),
        ("train PHOTOS --out OUT", "is not a dataset"),
        ("train PHOTOS --out OUT --steps 1 --minutes 1", "not both"),
        ("train --flames LIB --backgrounds PHOTOS --out OUT --device cuda:99", "not available"),
        ("train --flames LIB --backgrounds PHOTOS --out OUT --encoder nosuch", "unknown --encoder"),
        ("predict LIB PHOTOS --out OUT", "has no weights.safetensors"),
        ("build-addon --out OUT", "ends in .zip"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(
    refused, library, backgrounds, tmp_path, line, message
):
    paths = {"OUT": tmp_path / "out", "LIB": library, "PHOTOS": backgrounds}
    assert message in refused(*(paths.get(word, word) for word in line.split()))
    assert not paths["OUT"].exists()


def test_cycles_without_blender_names_the_extra(refused, tmp_path, monkeypatch):
    monkeypatch.setattr(cycles, "has_blender", lambda: False)
    assert "blender extra" in refused("render", "--out", tmp_path, "--engine", "cycles")


def test_a_worker_that_crashes_is_reported():
    with pytest.raises(ChildProcessError, match=r"status 1\. ZeroDivisionError"):
        next(cycles.worker_results([sys.executable, "-c", "1 / 0"], {}, 1))


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("cli.main", {"numpy", "torch", "bpy"}),
        ("synth_backend.flames.render, synth_backend.compose.paste", {"torch", "bpy", "sklearn"}),
    ],
)
def test_imports_stay_light(modules, unwanted):
    code = f"import sys, {modules}; print(*sys.modules)"
    assert not unwanted & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


def test_the_demos_backgrounds_keep_places_apart(tmp_path):
    write_panorama_views(tmp_path)
    train, test = (image_files(tmp_path / part) for part in ("train", "test"))
    assert not {p.stem.split("-")[0] for p in train} & {p.stem.split("-")[0] for p in test}
    assert all(40 < read_image(path).mean() < 200 for path in train + test)
