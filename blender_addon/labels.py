"""Labels for a rendered scene, from renders in which only one thing gives light.

That thing is made vastly brighter and the picture divided by the same, so the scene's own
lamps vanish without being touched. It shines only along paths that nothing has reflected. Objects,
glass and smoke in front therefore dim it, and lit walls and mirror images stay black.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mathutils import Vector

from synth_backend.flames.layers import SMOKY, brightest, visible_from

from .linear import render_linear
from .material import EXTINCTION, add_node, times
from .staged import Blaze, Stage, as_rendered, changed

_BOOST = 1e13  # a sky texture's sun is some 1e6
_PROBE = Vector((0.3, 0.5, 0.7))  # in a flame's space; off its axes, so that any turn moves it
_ROUNDING = 1e-5  # of a position, as a share of its distance from the world's origin
_LABEL_SETTINGS = {
    # Fog, gauze and glass stop a ray or pass it by chance, so pixels behind them need many.
    "samples": 512,
    "use_adaptive_sampling": True,
    "adaptive_min_samples": 8,  # Cycles first looks at the noise after 16
    "adaptive_threshold": 0.05,
    "use_layer_samples": "IGNORE",
    "time_limit": 0,
    "film_exposure": 1 / _BOOST,  # so that Cycles stops early where only the scene's lamps shine
    "use_denoising": False,
    "filter_width": 0.01,
    "sample_clamp_direct": 0,
    "sample_clamp_indirect": 0,
    "diffuse_bounces": 0,
    "glossy_bounces": 0,
    "volume_bounces": 0,
}


def render_labels(scene: Any, stage: Stage, scratch: Path) -> tuple[np.ndarray, np.ndarray]:
    """(H, W) uint8 instances numbered from 1 without gaps, and the (H, W) bool smoke mask."""
    shape = (scene.render.resolution_y, scene.render.resolution_x)
    instances, exposure = np.zeros(shape, np.uint8), stage.film * stage.exposure
    if not stage.blazes or not exposure:
        return instances, instances > 0
    with changed(scene.cycles, _LABEL_SETTINGS):  # a keyframe would overrule our film exposure
        gain = _BOOST * as_rendered(scene, lambda graph: graph.scene_eval.cycles.film_exposure)

    def render(boosts: Iterable[AbstractContextManager[None]]) -> np.ndarray:
        with changed(scene.cycles, _LABEL_SETTINGS), ExitStack() as stack:
            for boost in boosts:
                stack.enter_context(boost)
            return brightest(render_linear(scene, scratch)) / np.float32(gain)

    total, strongest = np.zeros((2, *shape), np.float32)
    for number, blaze in enumerate(stage.blazes):
        light = render([_boosted(blaze.flame, partial(_light_of, blaze, stage.blazes))])
        strength = light * exposure / visible_from(blaze.brightness * exposure)
        instances[strength > strongest] = number
        total, strongest = total + strength, np.maximum(strongest, strength)
    burning = total > 1
    instances[burning] = np.unique(instances[burning], return_inverse=True)[1] + 1
    instances[~burning] = 0
    flames = {blaze.flame for blaze in stage.blazes}
    opacity = render(_boosted(flame, _opacity) for flame in flames)
    return instances, (opacity > SMOKY) & ~burning


def _light_of(blaze: Blaze, blazes: Sequence[Blaze], tree: Any, emission: Any) -> Any:
    """The light of one blaze. Instances share a shader, but put a point in different places."""
    light, own = emission.inputs["Strength"].links[0].from_socket, blaze.matrix @ _PROBE
    gaps = ((other.matrix @ _PROBE - own).length for other in blazes if other.flame == blaze.flame)
    rounding = _ROUNDING * (own.length + blaze.matrix.median_scale)
    reach = min((gap / 2 for gap in gaps if gap > rounding), default=None)
    if reach is None:
        return light
    spaces = {"vector_type": "POINT", "convert_from": "OBJECT", "convert_to": "WORLD"}
    point = add_node(tree, "VectorTransform", {0: _PROBE}, **spaces).outputs[0]
    away = add_node(tree, "VectorMath", {0: point, 1: own}, operation="DISTANCE").outputs["Value"]
    near = add_node(tree, "Math", {0: away, 1: reach}, operation="LESS_THAN").outputs[0]
    return times(tree, light, near)


def _opacity(tree: Any, emission: Any) -> Any:
    """All that absorbs also emits white, which shows its opacity."""
    tree.links.remove(emission.inputs["Color"].links[0])
    return tree.nodes[EXTINCTION].outputs[0]


@contextmanager
def _boosted(flame: Any, source: Callable[[Any, Any], Any]) -> Iterator[None]:
    """Make a flame emit, vastly brighter, the socket that `source` finds in its tree."""
    tree = flame.active_material.node_tree
    own = {node.name for node in tree.nodes}
    emission = next(node for node in tree.nodes if node.type == "EMISSION")
    colour, strength = (
        emission.inputs[name].links[0].from_socket for name in ("Color", "Strength")
    )
    path = add_node(tree, "LightPath", {}).outputs
    depths = {0: path["Ray Depth"], 1: path["Transmission Depth"], 2: 0.1}
    unreflected = add_node(tree, "Math", depths, operation="COMPARE").outputs[0]
    boosted = times(tree, times(tree, source(tree, emission), _BOOST), unreflected)
    tree.links.new(boosted, emission.inputs["Strength"])
    yield
    for node in [node for node in tree.nodes if node.name not in own]:
        tree.nodes.remove(node)
    tree.links.new(colour, emission.inputs["Color"])
    tree.links.new(strength, emission.inputs["Strength"])
