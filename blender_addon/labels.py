"""Labels for a rendered scene, from renders in which only one thing gives light.

That thing is made vastly brighter and the picture divided by the same, so the scene's own
lamps vanish without being touched. It shines only along paths that nothing has reflected. Objects,
glass and smoke in front therefore dim it, and lit walls and mirror images stay black.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from synth_backend.flames.layers import SMOKY, brightest, visible_from

from .linear import render_linear
from .material import BRIGHTNESS, EXTINCTION, add_node, times

_BOOST = 1e13  # a sky texture's sun is some 1e6
_LABEL_SETTINGS = {
    "samples": 6,
    "use_denoising": False,
    "use_adaptive_sampling": False,
    "filter_width": 0.01,
    "sample_clamp_direct": 0,
    "sample_clamp_indirect": 0,
    "diffuse_bounces": 0,
    "glossy_bounces": 0,
    "volume_bounces": 0,
}


def render_labels(
    scene: Any, flames: Sequence[Any], exposure: float, scratch: Path
) -> tuple[np.ndarray, np.ndarray]:
    """(H, W) uint8 instances numbered from 1 without gaps, and the (H, W) bool smoke mask.

    Each flame object needs a material of its own.
    """
    trees = [flame.active_material.node_tree for flame in flames]

    def render(glowing: Sequence[Any], smoke: bool) -> np.ndarray:
        with ExitStack() as stack:
            stack.enter_context(_changed(scene.cycles, _LABEL_SETTINGS))
            for tree in glowing:
                stack.enter_context(_boosted(tree, smoke))
            return brightest(render_linear(scene, scratch)) / _BOOST

    strengths = []
    for tree in trees:
        typical = tree.nodes[BRIGHTNESS].outputs[0].default_value * scene.cycles.film_exposure
        strengths.append(render([tree], smoke=False) * exposure / visible_from(typical * exposure))
    burning = np.sum(strengths, axis=0) > 1
    instances = np.zeros(burning.shape, np.uint8)
    instances[burning] = (
        np.unique(np.argmax(strengths, axis=0)[burning], return_inverse=True)[1] + 1
    )
    opacity = render(trees, smoke=True) / scene.cycles.film_exposure
    return instances, (opacity > SMOKY) & ~burning


@contextmanager
def _changed(owner: Any, values: dict[str, Any]) -> Iterator[None]:
    before = {name: getattr(owner, name) for name in values}
    for name, value in values.items():
        setattr(owner, name, value)
    yield
    for name, value in before.items():
        setattr(owner, name, value)


@contextmanager
def _boosted(tree: Any, smoke: bool) -> Iterator[None]:
    """Boost a flame's light. For `smoke`, all that absorbs also emits, which shows its opacity."""
    own = {node.name for node in tree.nodes}
    emission = next(node for node in tree.nodes if node.type == "EMISSION")
    colour, strength = (
        emission.inputs[name].links[0].from_socket for name in ("Color", "Strength")
    )
    path = add_node(tree, "LightPath", {}).outputs
    depths = {0: path["Ray Depth"], 1: path["Transmission Depth"], 2: 0.1}
    unreflected = add_node(tree, "Math", depths, operation="COMPARE").outputs[0]
    source = tree.nodes[EXTINCTION].outputs[0] if smoke else strength
    tree.links.new(
        times(tree, times(tree, source, _BOOST), unreflected), emission.inputs["Strength"]
    )
    if smoke:
        tree.links.remove(emission.inputs["Color"].links[0])
    yield
    for node in [node for node in tree.nodes if node.name not in own]:
        tree.nodes.remove(node)
    tree.links.new(colour, emission.inputs["Color"])
    tree.links.new(strength, emission.inputs["Strength"])
