"""A semantic segmenter as one ONNX graph, with the steps that `Predictor` takes around it."""

import logging
import warnings
from pathlib import Path

import onnx
import onnx.inliner
import onnxscript  # noqa: F401  (torch's exporter needs it)
import torch
from torch import nn

from synth_backend.errors import InputError, named
from synth_backend.storage.hashes import file_hash
from synth_backend.storage.sealed import SEAL, require_replaceable, write_sealed
from synth_backend.training.weights import weights_path

from .model import Segmenter, load_segmenter
from .networks import NETWORKS
from .networks.interface import STRIDE

_OPSET, _PRODUCER = 18, "flamesynth"
_SIGNATURE = onnx.ModelProto(producer_name=_PRODUCER).SerializeToString()

# `resized` and `confident_regions` in ONNX's own text, as torch cannot export their loops.
# The logit threshold has the name that it has in a weights file.
_GRAPH = """
<ir_version: 10, opset_import: ["": {opset}, "flamesynth": 1]>
segmenter (uint8[N, H, W, 3] image) => (uint8[N, H, W] mask, float[N, H, W] probability)
<int64[1] stride = {{{stride}}}, int64[2] sides = {{2, 3}},
 int64[2] origin = {{0, 0}}, int64[1] channel = {{1}}, float view = {{{view}}},
 float sure = {{{logit_threshold:.8f}}}, float zero = {{0}}, float one = {{1}}, bool yes = {{1}}>
{{
    planes = Transpose<perm = [0, 3, 1, 2]>(image)
    whole = Cast<to = 1>(planes)
    size = Shape<start = 2>(whole)
    extent = Cast<to = 1>(size)
    longest = ReduceMax<keepdims = 0>(extent)
    enlarged = Mul(extent, view)
    scaled = Div(enlarged, longest)
    rounded = Round(scaled)
    bounded = Max(rounded, one)
    seen = Cast<to = 7>(bounded)
    shrunk = flamesynth.Resized(whole, seen)
    shown = Round(shrunk)

    negative = Neg(seen)
    spare = Mod(negative, stride)
    padding = Concat<axis = 0>(origin, spare)
    padded = Pad<mode = "edge">(shown, padding, , sides)
    output = flamesynth.Network(padded)
    logits = Slice(output, origin, seen, sides)

    positive = Greater(logits, zero)
    regions = Cast<to = 1>(positive)
    peaks = Greater(logits, sure)
    seeds = Cast<to = 1>(peaks)
    kept = Loop(, yes, seeds) <body = grow (int64 turn, bool going, float[N, 1, h, w] before)
        => (bool changed, float[N, 1, h, w] after) {{
        wider = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(before)
        after = Mul(wider, regions)
        added = Sub(after, before)
        most = ReduceMax<keepdims = 0>(added)
        changed = Greater(most, zero)
    }}>
    confident = Greater(kept, zero)
    magnitude = Abs(logits)
    silenced = Neg(magnitude)
    decided = Where(confident, logits, silenced)
    full = flamesynth.Resized(decided, size)
    flat = Squeeze(full, channel)
    probability = Sigmoid(flat)
    flame = Greater(flat, zero)
    mask = Cast<to = 2>(flame)
}}

<domain: "flamesynth", opset_import: ["": {opset}]>
Resized (picture, wanted) => (result)
{{
    two = Constant<value = int64 {{2}}>()
    zero = Constant<value = int64 {{0}}>()
    twice = Mul(wanted, two)
    first = Shape<start = 2>(picture)
    room = Sub(first, twice)
    least = ReduceMin<keepdims = 0>(room)
    large = GreaterOrEqual(least, zero)
    halved = Loop(, large, picture) <body = halve (int64 turn, bool going, float[a, b, c, d] before)
        => (bool again, float[a, b, e, f] after) {{
        now = Shape<start = 2>(before)
        half = Div(now, two)
        after = Resize<mode = "linear", axes = [2, 3]>(before, , , half)
        left = Sub(half, twice)
        fewest = ReduceMin<keepdims = 0>(left)
        again = GreaterOrEqual(fewest, zero)
    }}>
    result = Resize<mode = "linear", axes = [2, 3]>(halved, , , wanted)
}}
"""


class _Core(nn.Module):
    """From (B, 3, H, W) float 8-bit levels, in multiples of 32, to (B, 1, H, W) logits."""

    def __init__(self, model: Segmenter) -> None:
        super().__init__()
        self.model = model

    def forward(self, padded: torch.Tensor) -> torch.Tensor:
        return self.model.net.logits((padded - self.model.mean) / self.model.std)[:, None]


def export_onnx(run: Path, out: Path, overwrite: bool) -> Path:
    """Write the file `out`, or model.onnx in it if it is no .onnx name, and return the file."""
    model, about = load_segmenter(run, torch.device("cpu"))
    if not model.net.exports_to_onnx:
        *others, last = (name for name, network in NETWORKS.items() if network.exports_to_onnx)
        raise InputError(
            f"{run} is a {model.net.name}; only {', '.join(others)} and {last} export to ONNX."
        )
    out = out if out.suffix.lower() == ".onnx" else out / "model.onnx"
    weights = file_hash(weights_path(run, "train"))
    require_replaceable(out, _SIGNATURE)
    if out.exists() and not overwrite and weights.encode() not in out.read_bytes():
        raise InputError(
            f"{out} holds another run; choose another {named('out')}, "
            f"or add {named('overwrite', True)}."
        )
    settings = {
        "view": float(model.architecture.view),
        "logit_threshold": float(model.logit_threshold),
    }
    graph = onnx.parser.parse_model(_GRAPH.format(opset=_OPSET, stride=STRIDE, **settings))
    _splice(_traced(model), graph)
    graph = onnx.inliner.inline_local_functions(graph)
    graph.producer_name = _PRODUCER
    notes = {"weights": weights, "real_fire": about["real_fire"], "seal": SEAL}
    onnx.helper.set_model_props(graph, notes)
    write_sealed(out, graph.SerializeToString(), _SIGNATURE)
    return out


def _traced(model: Segmenter) -> onnx.GraphProto:
    rows, columns = (
        STRIDE * torch.export.Dim(name, min=1, max=256) for name in ("rows", "columns")
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Core(model).to(memory_format=torch.contiguous_format).eval(),
            (torch.zeros(2, 3, 3 * STRIDE, 4 * STRIDE),),
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC, 2: rows, 3: columns},),
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program
    return onnx.compose.add_prefix_graph(program.model_proto.graph, "network/")


def _splice(network: onnx.GraphProto, model: onnx.ModelProto) -> None:
    """Put the network's nodes in the place of the `Network` call."""
    nodes = list(model.graph.node)
    at = next(number for number, node in enumerate(nodes) if node.op_type == "Network")
    for node in network.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    enter = onnx.helper.make_node("Identity", nodes[at].input, [network.input[0].name])
    leave = onnx.helper.make_node("Identity", [network.output[0].name], nodes[at].output)
    del model.graph.node[:]
    model.graph.node.extend([*nodes[:at], enter, *network.node, leave, *nodes[at + 1 :]])
    model.graph.initializer.extend(network.initializer)
    model.graph.value_info.extend(network.input)  # or ONNX Runtime's layout pass loses the shapes
