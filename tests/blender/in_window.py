"""Installs the built zip in a real Blender window, clicks through the panel and checks the files.

    xvfb-run -s "-screen 0 1500x1750x24" python tests/blender/in_window.py BLENDER ZIP OUT

It needs Linux with xdotool, xwd and ImageMagick, and leaves screenshots in OUT. Blender runs this
same file, and is then driven with real mouse and key events. Python does not say where a button
is, so the script moves the pointer down the sidebar and asks Blender what is under it.
"""

import json
import os
import shlex
import subprocess
import sys
import time
import traceback
from pathlib import Path

PATIENCE = 200  # seconds for one job


def launch(blender, archive, out):
    out = Path(out).resolve()
    out.mkdir(parents=True)
    env = {**os.environ, "BLENDER_USER_RESOURCES": str(out / "user")}

    def call(*arguments):
        subprocess.run([*shlex.split(blender), *map(str, arguments)], env=env, check=True)

    archive = Path(archive).resolve()
    call("--command", "extension", "validate", archive)
    call("--command", "extension", "install-file", "--repo", "user_default", "--enable", archive)
    quiet = (
        "import bpy; bpy.context.preferences.view.show_splash = False; bpy.ops.wm.save_userpref()"
    )
    call("--background", "--python-expr", quiet)
    call("--window-geometry", 0, 0, 1500, 1750, "--python", Path(__file__).resolve(), "--", out)
    result = (out / "result.txt").read_text()
    print(result)
    sys.exit(not result.startswith("passed"))


def xdotool(*arguments):
    subprocess.run(["xdotool", *map(str, arguments)], check=True)


def capture(path):
    """Blender's own screenshot is black under Xvfb."""
    dump = subprocess.check_output(["xwd", "-root", "-silent"])
    subprocess.run(["convert", "xwd:-", path.with_suffix(".png")], input=dump, check=True)


class Window:
    """Each method is a generator that yields the seconds for which Blender should run."""

    def __init__(self, bpy):
        self.bpy, self.window = bpy, bpy.context.window_manager.windows[0]
        self.area = next(area for area in self.window.screen.areas if area.type == "VIEW_3D")
        self.sidebar = next(region for region in self.area.regions if region.type == "UI")
        self.places = {}

    def point(self, x, y):
        xdotool("mousemove", x, self.window.height - y)
        yield 0.06

    def key(self, name):
        yield from self.point(self.area.x + 300, self.area.y + 300)
        xdotool("key", name)
        yield 1.0

    def open_sidebar(self):
        yield from self.key("n")
        for down in range(10, 400, 20):
            yield from self.point(self.sidebar.x + self.sidebar.width - 10, self.top - down)
            xdotool("click", 1)
            yield 0.3
            if self.sidebar.active_panel_category == "Fire":
                return
        raise AssertionError("the sidebar has no Fire tab")

    @property
    def top(self):
        return self.sidebar.y + self.sidebar.height

    def find_buttons(self):
        self.places = {}
        for y in range(self.top - 8, self.sidebar.y, -13):
            yield from self.point(self.sidebar.x + 70, y)
            with self.bpy.context.temp_override(
                window=self.window, area=self.area, region=self.sidebar
            ):
                if self.bpy.ops.ui.copy_python_command_button.poll():
                    self.bpy.ops.ui.copy_python_command_button()
                    self.places.setdefault(self.bpy.context.window_manager.clipboard, []).append(y)

    def click(self, command):
        rows = next(rows for name, rows in self.places.items() if f"flamesynth.{command}" in name)
        yield from self.point(self.sidebar.x + 70, sum(rows) // len(rows))
        yield 0.3
        xdotool("click", 1)

    def until(self, done):
        deadline = time.monotonic() + PATIENCE
        while not done():
            assert time.monotonic() < deadline, "timed out"
            yield 0.05

    def finish(self, command, done):
        yield from self.click(command)
        yield 1.0
        yield from self.until(self.idle)
        yield 0.5
        assert done(), f"{command} did not do its job"

    def idle(self):
        return self.bpy.ops.flamesynth.preview.poll()

    def screenshot(self, path):
        yield 2.0
        capture(path)


def clicks(bpy, out):
    scene, window = bpy.context.scene, Window(bpy)
    settings = scene.flamesynth
    settings.preset, settings.frames, settings.samples, settings.count = "campfire", 4, 8, 8
    settings.library, settings.scene_folder = "//flames", "//scene"
    settings.backgrounds, settings.paste_folder = "//photos", "//pasted"
    photo = bpy.data.images.new("Photo", 640, 480)
    photo.generated_type = "COLOR_GRID"
    photo.save_render(str(out / "photos" / "grid.png"))
    settings.brightness, scene.view_settings.view_transform = 1.5, "Standard"
    scene.world.node_tree.nodes["Background"].inputs["Strength"].default_value = 0.2
    scene.objects["Light"].data.energy = 100
    bpy.ops.mesh.primitive_plane_add(size=40, location=(0, 0, -0.15))
    bpy.context.view_layer.objects.active = scene.objects["Cube"]
    scene.objects["Cube"].select_set(True)
    bpy.ops.wm.save_as_mainfile(filepath=str(out / "scene.blend"))
    scene.render.resolution_percentage, scene.cycles.use_denoising = 10, False
    scene.objects["Cube"].scale = (0.5, 0.5, 0.15)
    scene.camera.location *= 0.6
    scene.camera.location.z += 0.7
    window.area.spaces.active.region_3d.view_distance = 7
    window.area.spaces.active.region_3d.view_location = (0.5, 0.5, 1)

    yield from window.open_sidebar()
    yield from window.find_buttons()
    yield from window.finish("preview", lambda: "Flame Preview" in bpy.data.images)
    yield from window.find_buttons()  # the picture has pushed them down
    first, settings.spec.wind = bpy.data.images["Flame Preview"].pixels[:], 0.6
    yield from window.click("preview")
    started = time.monotonic()
    yield from window.until(lambda: bpy.data.images["Flame Preview"].pixels[:] != first)
    preview_seconds = time.monotonic() - started

    settings.clips = 500
    yield from window.click("render_library")
    yield from window.until((out / "flames/clip-00001/clip.json").exists)
    yield from window.screenshot(out / "progress")
    yield from window.key("Escape")
    assert window.idle() and (out / "flames/clip-00001/video.mp4").exists(), "Esc did not cancel"
    settings.clips, settings.engine, settings.frames = 1, "cycles", 1
    settings.overwrite_library = True
    clip = out / "flames/clip-00000/clip.json"
    yield from window.finish("render_library", lambda: "cycles" in read(clip))
    assert not settings.overwrite_library, "Overwrite stayed on"

    settings.frames = 4
    yield from window.finish("add_flame(from_mesh=True", lambda: "Flame" in scene.objects)
    yield from window.key("ctrl+z")
    assert not bpy.data.volumes, "undo left the flame behind"
    yield from window.key("ctrl+shift+z")
    assert "Flame" in bpy.data.objects, "redo lost the flame"
    yield from window.find_buttons()
    yield from window.finish("render_in_scene", (out / "scene/manifest.jsonl").exists)
    assert json.loads(read(out / "scene/manifest.jsonl"))["boxes"], "the scene's mask is empty"
    yield from window.finish("paste", (out / "pasted/manifest.jsonl").exists)
    assert len(list((out / "pasted/masks").iterdir())) == 8
    bpy.context.scene.flamesynth.export_source = "//pasted"
    exported = out / "fire-export/annotations/instances_train.json"
    yield from window.finish("export", exported.exists)
    assert len(json.loads(read(exported))["images"]) == 8

    window.area.spaces.active.shading.type = "RENDERED"
    bpy.context.scene.render.engine, bpy.context.scene.cycles.preview_samples = "CYCLES", 6
    window.area.spaces.active.overlay.show_overlays = False
    yield 25.0
    yield from window.screenshot(out / "panel")
    return f"passed in Blender {bpy.app.version_string}; a preview took {preview_seconds:.2f} s"


def read(path):
    return path.read_text() if path.exists() else ""


def drive(out):
    import bpy

    steps = clicks(bpy, out)

    def tick():
        try:
            return next(steps)
        except StopIteration as end:
            (out / "result.txt").write_text(end.value)
        except Exception:
            (out / "result.txt").write_text(traceback.format_exc())
            capture(out / "failure")
        os._exit(0)

    bpy.app.timers.register(tick, first_interval=3, persistent=True)


if "--" in sys.argv:
    drive(Path(sys.argv[-1]))
else:
    launch(*sys.argv[1:])
