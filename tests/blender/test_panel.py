import shutil
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from helpers import tree

from blender_addon.baked import SceneFlame
from synth_backend.compose.paste import paste
from synth_backend.datasets.export import export_dataset
from synth_backend.flames.library import read_library
from synth_backend.flames.presets import PRESETS, load_spec, random_spec
from synth_backend.flames.render import render_library
from synth_backend.flames.spec import FlameSpec
from synth_backend.storage.images import write_image


def test_every_field_has_its_unit_and_tooltip(settings):
    assert settings.spec.get_spec() == PRESETS[settings.preset]
    for name, _, about in FlameSpec.described():
        shown = settings.spec.bl_rna.properties[name]
        assert shown.description == about.description
        assert about.unit in shown.name


def test_presets_and_randomise_give_the_backends_specs(bpy, settings):
    for name, spec in PRESETS.items():
        settings.preset = name
        assert settings.spec.get_spec() == spec
    for seed in (0, 1):
        bpy.ops.flamesynth.randomise()
        assert settings.spec.get_spec() == random_spec(seed)


def test_settings_survive_toml_and_blend_files(bpy, settings, tmp_path):
    spec, toml = random_spec(5), tmp_path / "feu [é].toml"
    settings.spec.set_spec(spec)
    bpy.ops.flamesynth.save_spec(filepath=str(toml))
    assert load_spec(toml) == spec
    settings.preset = "candle"
    bpy.ops.flamesynth.load_spec(filepath=str(toml))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert bpy.context.scene.flamesynth.spec.get_spec() == spec
    assert bpy.context.scene.flamesynth.grid == 32


def test_a_bad_toml_is_reported_and_changes_nothing(bpy, settings, tmp_path):
    (tmp_path / "a.toml").write_text("soot = 0.9\nwnd = 2\n")
    with pytest.raises(RuntimeError, match="did you mean 'wind'"):
        bpy.ops.flamesynth.load_spec(filepath=str(tmp_path / "a.toml"))
    assert settings.spec.get_spec() == FlameSpec()


def test_preview_follows_the_fields(bpy, settings):
    def colour():
        bpy.ops.flamesynth.preview()
        return np.reshape(bpy.data.images["Flame Preview"].pixels[:], (-1, 4)).mean(axis=0)

    red, _, blue, _ = colour()
    assert red > 2 * blue
    settings.spec.premixing = 1
    red, _, blue, _ = colour()
    assert blue > 2 * red


def test_library_and_paste_write_what_the_command_line_does(bpy, settings, tmp_path):
    settings.preset, settings.clips, settings.background = "campfire", 2, "white"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    settings.library = "//flames"
    bpy.ops.flamesynth.render_library()
    options = {"clips": 2, "frames": 2, "size": (64, 64), "grid": 32, "background": "white"}
    render_library(tmp_path / "cli", PRESETS["campfire"], workers=1, **options)
    assert tree(tmp_path / "flames") == tree(tmp_path / "cli")

    write_image(tmp_path / "photos" / "a.png", np.full((48, 64, 3), 90, np.uint8))
    settings.backgrounds, settings.count = "//photos", 3
    bpy.ops.flamesynth.paste()
    paste(tmp_path / "flames", tmp_path / "photos", tmp_path / "cli-pasted", count=3)
    assert tree(tmp_path / "pasted") == tree(tmp_path / "cli-pasted")

    settings.export_source, settings.export_format = "//pasted", "yolo-seg"
    bpy.ops.flamesynth.export()
    export_dataset(tmp_path / "pasted", "yolo-seg", tmp_path / "cli-exported")
    assert tree(tmp_path / "fire-export") == tree(tmp_path / "cli-exported")

    settings.spec.seed = 1
    with pytest.raises(RuntimeError, match="a tick in Overwrite"):
        bpy.ops.flamesynth.render_library()


def test_library_through_cycles(bpy, settings, tmp_path):
    settings.engine, settings.frames = "cycles", 1
    bpy.ops.flamesynth.render_library()
    assert read_library(tmp_path / "flames")[0].made_by["engine"] == "cycles"


def test_bad_folders_are_reported(bpy, settings, tmp_path):
    (tmp_path / "file").write_text("mine")
    for folder, message in (
        ("//flames", "not saved"),
        ("", "is empty"),
        ("flames", "full path"),
        (str(tmp_path / "file" / "flames"), "cannot be written"),
    ):
        settings.library = folder
        with pytest.raises(RuntimeError, match=message):
            bpy.ops.flamesynth.render_library()
    assert bpy.ops.flamesynth.render_library.poll()


def test_esc_stops_the_job_and_keeps_finished_clips(bpy, settings, tmp_path):
    from blender_addon import jobs
    from blender_addon.output_ops import RenderLibrary

    # With no window there is no event loop, so the test plays that part.
    class Clicked(jobs.JobOperator):
        bl_label, prepare = "Render Library", RenderLibrary.prepare
        overwrite_box = RenderLibrary.overwrite_box

        def report(self, level, message):
            self.said = message

    def ignore(*arguments, **options):
        pass

    calls = ("event_timer_add", "event_timer_remove", "modal_handler_add")
    windows = SimpleNamespace(**dict.fromkeys(calls, ignore))
    context = SimpleNamespace(
        scene=bpy.context.scene, window=None, screen=None, window_manager=windows
    )
    settings.clips, operator = 5000, Clicked()
    before = set(psutil.Process().children(recursive=True))
    assert operator.invoke(context, None) == {"RUNNING_MODAL"}
    assert not bpy.ops.flamesynth.paste.poll()
    while not jobs.job_progress()[1]:
        assert operator.modal(context, SimpleNamespace(type="TIMER", value="")) == {"PASS_THROUGH"}
        time.sleep(0.1)
    started = set(psutil.Process().children(recursive=True)) - before
    assert operator.modal(context, SimpleNamespace(type="ESC", value="PRESS")) == {"CANCELLED"}

    _, alive = psutil.wait_procs(started, timeout=2)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert jobs.job_progress() is None
    clips = read_library(tmp_path / "flames")
    assert replace(FlameSpec(), seed=0) in [clip.spec for clip in clips]
    assert len(clips) < 5000


def test_a_worker_takes_the_devices_that_the_preferences_name(bpy, monkeypatch):
    from blender_addon import devices

    def preferences(backend, *used):
        cards = [SimpleNamespace(id=name, use=name in used) for name in ("first", "second")]
        calls = {"refresh_devices": lambda: None, "has_active_device": lambda: True}
        made = SimpleNamespace(compute_device_type=backend, devices=cards, **calls)
        monkeypatch.setattr(devices, "_preferences", lambda: made)
        return made

    assert not devices.use_named_gpus()
    preferences("OPTIX", "second")
    for name, value in devices.device_environment().items():
        monkeypatch.setenv(name, value)
    workers = preferences("NONE", "first")
    assert devices.use_named_gpus() and workers.compute_device_type == "OPTIX"
    assert [card.use for card in workers.devices] == [False, True]


def test_a_blend_file_of_version_1_keeps_its_settings_and_its_flame(bpy):
    if bpy.app.version < (4, 5):
        pytest.skip("the file is from Blender 4.5")
    bpy.ops.wm.open_mainfile(filepath=str(Path(__file__).parent.parent / "formats/v1/scene.blend"))
    settings, spec = bpy.context.scene.flamesynth, replace(PRESETS["campfire"], wind=1.5)
    assert (settings.count, settings.background, settings.spec.get_spec()) == (77, "white", spec)
    stored = SceneFlame.of(bpy.data.objects["Flame"])
    assert (stored.grid, stored.spec.shape, stored.spec.wind) == (24, spec.shape, 1.5)


def test_an_error_names_the_jobs_own_field(bpy, settings, library, backgrounds):
    settings.library, settings.backgrounds = str(library), str(backgrounds)
    settings.paste_folder = str(backgrounds / "a --b")
    with pytest.raises(RuntimeError, match=r"a --b .*Dataset Folder"):
        bpy.ops.flamesynth.paste()


def test_the_installed_extension_is_not_mistaken_for_the_package(
    bpy, settings, tmp_path, monkeypatch
):
    from blender_addon import jobs

    # Both are called flamesynth, and the package lies beside the backend, on the worker's path.
    installed = shutil.copytree(Path(jobs.__file__).parent, tmp_path / "extensions" / "flamesynth")
    monkeypatch.setattr(jobs, "__file__", str(installed / "jobs.py"))
    assert (Path(jobs._wheels()) / "flamesynth" / "py.typed").exists()
    assert bpy.ops.flamesynth.render_library() == {"FINISHED"}
    assert len(read_library(tmp_path / "flames")) == 1
