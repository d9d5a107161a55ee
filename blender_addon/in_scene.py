"""Rendering a dataset from a copy of the user's scene. It runs in a worker."""

import math
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Euler, Matrix, Vector

from synth_backend.datasets.formats.own import DatasetWriter
from synth_backend.datasets.manifest import MANIFEST
from synth_backend.datasets.record import DATASET
from synth_backend.datasets.sample import Sample
from synth_backend.datasets.splits import TRAIN
from synth_backend.errors import InputError, require_range
from synth_backend.flames.layers import on_solid
from synth_backend.flames.presets import varied
from synth_backend.limits import MAX_SEED
from synth_backend.progress import Progress
from synth_backend.storage.files import write_json_lines
from synth_backend.storage.output import claimed

from .baked import SceneFlame, is_flame
from .labels import render_labels
from .linear import render_linear, set_up_cycles
from .staged import Stage, changed, staged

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


@dataclass(frozen=True)
class Destination:
    """Where a job writes, and whom it tells."""

    out: Path
    overwrite: bool
    scratch: Path
    progress: Progress


def render_dataset(scene: Any, layer: str, job: SceneJob, to: Destination) -> int:
    """Write a picture for each timeline frame from the current one; count those with fire."""
    scratch, notes = to.scratch, {"real_fire": "none"}
    for view_layer in scene.view_layers:
        view_layer.use = view_layer.name == layer
    scale = scene.render.resolution_percentage
    size = (scene.render.resolution_x * scale // 100, scene.render.resolution_y * scale // 100)
    set_up_cycles(scene, size)
    scene.render.film_transparent, scene.cycles.samples = False, job.samples
    flames = [item for item in bpy.data.objects if is_flame(item)]
    for flame in flames:
        _make_own(flame, scratch)
    frames = range(scene.frame_current, scene.frame_current + job.count)

    def stage_at(frame: int) -> Stage:
        scene.frame_set(frame)
        stage = staged(scene, flames)
        require_range(f"the number of flames in frame {frame}", len(stage.blazes), 0, 255)
        return stage

    if not any(stage_at(frame).blazes for frame in frames):
        raise InputError(
            f"The scene has no flame that renders in frames {frames[0]} to {frames[-1]}; "
            "show one, or use Add Flame."
        )
    shots = 2 if job.fire_free else 1
    rows: list[dict[str, Any]] = []
    # Nothing tells whether the scene has changed since an earlier job, so none is ever resumed.
    record = {**asdict(job), "scene": scene.name, "run": uuid.uuid4().hex}
    with claimed(to.out, DATASET, record, overwrite=to.overwrite, notes=notes) as folder:
        writer = DatasetWriter(folder, job.count * shots, ".png")
        for index in to.progress(range(job.count), job.count, "picture"):
            rng, stage = np.random.default_rng([job.seed, index]), stage_at(frames[index])
            with ExitStack() as varying:
                if job.vary_seed or job.vary_flame:
                    varying.enter_context(_varied_flames(stage, job, rng, scratch / "varied"))
                pose = stage.camera
                if job.vary_camera:
                    pose = _varied_pose(scene, scene.view_layers[layer], stage, rng)
                    varying.enter_context(_camera_at(scene, pose))
                samples = [*_samples(scene, stage, flames, job.fire_free, scratch)]
            about = {"frame": frames[index], "camera": [*map(list, pose)]}
            for shot, sample in enumerate(samples):
                row = writer.write(index * shots + shot, sample, TRAIN, ())
                rows.append({**row, **about, **({"fire_free_of": rows[-1]["id"]} if shot else {})})
                write_json_lines(folder / MANIFEST, rows)  # so that a cancelled batch is a dataset
    return sum(bool(row["boxes"]) for row in rows)


def _samples(
    scene: Any, stage: Stage, flames: list[Any], fire_free: bool, scratch: Path
) -> Iterable[Sample]:
    def picture() -> np.ndarray:
        # Plain sRGB at the scene's exposure: AgX and Filmic wash flames out as no camera does.
        return on_solid(render_linear(scene, scratch) * np.float32(stage.exposure), "black")

    burning = Sample(picture(), *render_labels(scene, stage, scratch))
    yield burning
    if fire_free:
        with ExitStack() as emptied:
            for flame in flames:  # not hidden: a keyframe or a driver would show it again
                emptied.enter_context(changed(flame.data, {"filepath": ""}))
            image = picture()
        yield Sample(image, np.zeros_like(burning.instances), np.zeros_like(burning.smoke))


def _make_own(flame: Any, scratch: Path) -> None:
    """Give a flame data and a material that no copy shares, and files if its own are gone."""
    path = Path(bpy.path.abspath(flame.data.filepath, library=flame.data.library))
    if not path.is_file():
        design = SceneFlame.of(flame)
        design.bake(scratch)
        path = design.files(scratch)[0]
    flame.data = flame.data.copy()
    flame.data.filepath = str(path)
    if flame.active_material:
        flame.active_material = flame.active_material.copy()


@contextmanager
def _varied_flames(
    stage: Stage, job: SceneJob, rng: np.random.Generator, cache: Path
) -> Iterator[None]:
    """Simulate each flame object afresh for one picture. Its instances follow it."""
    shown = {blaze.flame: blaze.brightness for blaze in stage.blazes}
    made = []
    with ExitStack() as replaced:
        for flame in sorted(shown, key=lambda flame: flame.name_full):
            design = SceneFlame.of(flame)
            spec = varied(design.spec, rng) if job.vary_flame else design.spec
            seed = int(rng.integers(MAX_SEED)) if job.vary_seed else design.spec.seed
            design = replace(design, spec=replace(spec, seed=seed, growth=0), frames=1)
            design.bake(cache)
            data = design.volume(cache, shown[flame], 1)
            replaced.enter_context(changed(flame, {"data": data}))
            made += [data, *data.materials]
        yield
    bpy.data.batch_remove(made)
    shutil.rmtree(cache, ignore_errors=True)


@contextmanager
def _camera_at(scene: Any, pose: Any) -> Iterator[None]:
    """Render through a copy of the frame's camera, which no constraint or keyframe moves."""
    camera = bpy.data.objects.new("Varied camera", scene.camera.data)
    camera.matrix_world = pose
    scene.collection.objects.link(camera)
    with ExitStack() as switched:
        for owner in (scene, *scene.timeline_markers):  # a render obeys the markers
            switched.enter_context(changed(owner, {"camera": camera}))
        yield
    bpy.data.objects.remove(camera)


def _varied_pose(scene: Any, layer: Any, stage: Stage, rng: np.random.Generator) -> Any:
    """The camera's matrix, moved around the fire but never through a wall."""
    pose = stage.camera.normalized()
    eye = pose.translation
    places = [blaze.matrix.translation for blaze in stage.blazes]
    fire = sum(places, Vector()) / len(places) if places else eye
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
    pan = rng.uniform(-_PAN, _PAN, 2) * scene.camera.data.angle * (0.5, 1)
    return pose @ Euler((*pan, 0)).to_matrix().to_4x4()
