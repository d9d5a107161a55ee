"""Rendering a dataset from a copy of the user's scene. It runs in a worker."""

import math
import shutil
import uuid
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Euler, Matrix, Vector

from synth_backend.datasets.files import write_json_lines
from synth_backend.datasets.output import claimed
from synth_backend.datasets.splits import TRAIN
from synth_backend.datasets.writing import DATASET, MANIFEST, DatasetWriter, Sample
from synth_backend.errors import InputError, require_range
from synth_backend.flames.layers import on_solid
from synth_backend.flames.presets import varied
from synth_backend.limits import MAX_SEED
from synth_backend.progress import Progress

from .baked import SceneFlame, rendered_flames
from .labels import render_labels
from .linear import render_linear, set_up_cycles
from .material import BRIGHTNESS, EXTINCTION

_ORBIT, _TILT, _PAN = math.radians(20), math.radians(8), 0.15  # pan is a share of the field of view
_DOLLY = (0.75, 1.1)
_CLEAR_TRIES = 20


@dataclass(frozen=True)
class SceneJob:
    count: int
    samples: int  # of Cycles, per pixel
    seed: int
    vary_seed: bool
    vary_flame: bool
    vary_camera: bool
    fire_free: bool


def render_dataset(
    scene: Any,
    layer: str,
    job: SceneJob,
    out: Path,
    overwrite: bool,
    scratch: Path,
    progress: Progress,
) -> int:
    """Write a picture for each timeline frame from the current one; count those with fire."""
    for view_layer in scene.view_layers:
        view_layer.use = view_layer.name == layer
    flames = rendered_flames(scene.view_layers[layer])
    require_range("the number of flames", len(flames), 1, 255)
    scale = scene.render.resolution_percentage
    size = (scene.render.resolution_x * scale // 100, scene.render.resolution_y * scale // 100)
    set_up_cycles(scene, size)
    scene.render.film_transparent, scene.cycles.samples = False, job.samples
    for flame in flames:
        _make_own(flame, scratch)
    designs, first = [SceneFlame.of(flame) for flame in flames], scene.frame_current
    shots = 2 if job.fire_free else 1
    writer = DatasetWriter(out, job.count * shots, ".png")
    rows: list[dict[str, Any]] = []
    # Nothing tells whether the scene has changed since an earlier job, so none is ever resumed.
    record = {**asdict(job), "scene": scene.name, "run": uuid.uuid4().hex}
    with claimed(out, DATASET, record, overwrite=overwrite, notes={"real_fire": "none"}):
        for index in progress(range(job.count), job.count, "picture"):
            rng = np.random.default_rng([job.seed, index])
            scene.frame_set(first + index)
            if job.vary_seed or job.vary_flame:
                shutil.rmtree(scratch / "varied", ignore_errors=True)
                for flame, design in zip(flames, designs, strict=True):
                    _vary_flame(flame, design, job, rng, scratch / "varied")
            camera = scene.camera
            if job.vary_camera:
                scene.camera = _varied_camera(scene, scene.view_layers[layer], flames, rng)
            about = {
                "frame": scene.frame_current,
                "camera": [*map(list, scene.camera.matrix_world)],
            }
            for shot, sample in enumerate(_samples(scene, flames, job.fire_free, scratch)):
                row = writer.write(index * shots + shot, sample, TRAIN, ())
                rows.append({**row, **about, **({"fire_free_of": rows[-1]["id"]} if shot else {})})
                write_json_lines(out / MANIFEST, rows)  # so that a cancelled batch is a dataset
            scene.camera = camera
    return sum(bool(row["boxes"]) for row in rows)


def _samples(scene: Any, flames: list[Any], fire_free: bool, scratch: Path) -> Iterable[Sample]:
    # Plain sRGB at the scene's exposure: AgX and Filmic wash flames out as no camera does.
    exposure = 2**scene.view_settings.exposure

    def picture() -> np.ndarray:
        return on_solid(render_linear(scene, scratch) * np.float32(exposure), "black")

    burning = Sample(picture(), *render_labels(scene, flames, exposure, scratch))
    yield burning
    if fire_free:
        for flame in flames:
            flame.hide_render = True
        yield Sample(picture(), np.zeros_like(burning.instances), np.zeros_like(burning.smoke))
        for flame in flames:
            flame.hide_render = False


def _make_own(flame: Any, scratch: Path) -> None:
    """Give a flame data and a material that no copy shares, and files if its own are gone."""
    material = flame.active_material
    nodes = material.node_tree.nodes if material and material.node_tree else ()
    if BRIGHTNESS not in nodes or EXTINCTION not in nodes:
        raise InputError(f"{flame.name} has lost its flame material; select it and Update Flame.")
    flame.data = flame.data.copy()
    flame.active_material = material.copy()
    design = SceneFlame.of(flame)
    if not Path(bpy.path.abspath(flame.data.filepath)).exists():
        design.bake(scratch)
        flame.data.filepath = str(design.files(scratch)[0])


def _vary_flame(
    flame: Any, design: SceneFlame, job: SceneJob, rng: np.random.Generator, cache: Path
) -> None:
    spec = varied(design.spec, rng) if job.vary_flame else design.spec
    seed = int(rng.integers(MAX_SEED)) if job.vary_seed else design.spec.seed
    design = replace(design, spec=replace(spec, seed=seed, growth=0), frames=1)
    design.bake(cache)
    old, material = flame.data, flame.active_material
    flame.data = design.volume(
        cache, material.node_tree.nodes[BRIGHTNESS].outputs[0].default_value, 1
    )
    bpy.data.batch_remove([old, material])


def _varied_camera(scene: Any, layer: Any, flames: list[Any], rng: np.random.Generator) -> Any:
    """A copy of the camera, moved around the fire but never through a wall."""
    pose = scene.camera.matrix_world.normalized()
    eye = pose.translation
    fire = sum((flame.matrix_world.translation for flame in flames), Vector()) / len(flames)
    camera = bpy.data.objects.new("Varied camera", scene.camera.data)
    scene.collection.objects.link(camera)
    layer.update()  # or the ray would meet volumes that have been replaced
    for _ in range(_CLEAR_TRIES):
        turn = Matrix.Rotation(rng.uniform(-_ORBIT, _ORBIT), 4, "Z")
        turn @= Matrix.Rotation(-rng.uniform(0, _TILT), 4, pose.col[0].xyz)
        moved = turn @ pose
        moved.translation = fire + turn @ (eye - fire) * rng.uniform(*_DOLLY)
        way = moved.translation - eye
        if not scene.ray_cast(layer.depsgraph, eye, way.normalized(), distance=1.1 * way.length)[0]:
            pose = moved
            break
    pan = rng.uniform(-_PAN, _PAN, 2) * camera.data.angle * (0.5, 1)
    camera.matrix_world = pose @ Euler((*pan, 0)).to_matrix().to_4x4()
    return camera
