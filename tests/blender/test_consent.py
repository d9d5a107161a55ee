from unittest.mock import MagicMock

import pytest

BOXES = ("overwrite_library", "overwrite_scene", "overwrite_paste", "overwrite_export")
JOBS = ("render_library", "render_in_scene", "paste", "export")


@pytest.fixture
def overwrites(bpy, stage, tmp_path, monkeypatch):
    """Runs a job as far as its worker, and says whether that may overwrite."""
    from blender_addon.jobs import Worker

    stage.flame()
    for name in ("backgrounds", "export_source", "export_folder"):
        setattr(stage.settings, name, str(tmp_path / name))
    started = []
    monkeypatch.setattr(Worker, "start", lambda self, command, job, env: started.append(job))
    monkeypatch.setattr(Worker, "status", lambda self: {"result": 1, "warnings": []})

    def run(job):
        getattr(bpy.ops.flamesynth, job)()
        return started.pop()["overwrite"]

    return run


def test_a_tick_arms_its_own_job_once(bpy, settings, overwrites):
    from blender_addon import panel

    for drawn, job in zip(panel.CLASSES[2:], JOBS, strict=True):
        shown = MagicMock()
        drawn.draw(shown, bpy.context)
        (box,) = [
            name for call in shown.fields.call_args_list for name in call.args if name in BOXES
        ]
        setattr(settings, box, True)
        assert not any(overwrites(other) for other in JOBS if other != job)
        assert [overwrites(job), getattr(settings, box), overwrites(job)] == [True, False, False]


def test_a_tick_is_for_one_folder_and_is_never_stored(bpy, settings, overwrites, tmp_path):
    settings.overwrite_library = True
    settings.library = str(tmp_path / "other")
    assert not overwrites("render_library")

    for box in (*BOXES, "overwrite"):
        setattr(settings, box, True)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert not any(map(overwrites, JOBS))


def test_an_overwrite_that_version_1_stored_arms_nothing(bpy, settings, overwrites, tmp_path):
    if bpy.app.version >= (5, 0):
        pytest.skip("a script cannot write a stored setting directly")
    settings["overwrite"] = True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert bpy.context.scene.flamesynth["overwrite"]
    assert not any(map(overwrites, JOBS))


def test_a_scripts_consent_stays_with_its_first_operator(settings, overwrites):
    from blender_addon.consent import take_consent

    settings.overwrite = True
    assert not take_consent(settings, "overwrite_export", by_script=False)
    assert [*map(overwrites, ("export", "render_library", "export"))] == [True, False, True]
    settings.overwrite = False
    assert not overwrites("export")


def test_the_panel_offers_every_format_in_its_stored_place(settings):
    items = settings.bl_rna.properties["export_format"].enum_items
    formats = ("coco", "yolo", "yolo-seg", "voc", "coco-polygons")
    assert [(item.value, item.identifier) for item in items] == [*enumerate(formats)]
