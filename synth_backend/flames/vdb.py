"""Writing a `Volume` as an OpenVDB file.

OpenVDB has no wheel, and Blender's 4.2 wheel and some Linux builds lack its Python module. This is
file version 224 with a 5-4-3 tree of half floats: one top node, and leaves that are fully active.
"""

import struct
from pathlib import Path

import numpy as np

from ..kernels import kernel
from ..storage.files import write_bytes
from .detail import FULL, Volume

GRIDS = ("fuel", "heat", "smoke")  # the channels of a `Volume`
# All three as one grid, which Cycles draws in little over half the time. It takes a grid of any
# other name for a scalar. Flames in scenes keep three, for the viewport and for users' nodes.
PACKED = "color"

_MAGIC, _FILE_VERSION, _LIBRARY_VERSION = 0x56444220, 224, (8, 1)
_ACTIVE_VALUES_ONLY = 2  # the compression flag under which inactive voxels are not stored
_LEAF_HEAD = [255] * 64 + [0]  # every voxel is active, so no inactive value follows
_HALF_FLOATS = (np.arange(FULL + 1) / FULL).astype(np.float16).view(np.uint16)


def write_vdb(
    path: Path, volume: Volume, origin: np.ndarray, pitch: float, packed: bool = False
) -> None:
    """Save with voxel (x, y, z) at `origin + (x, y, z) * pitch`."""
    grids = (
        {PACKED: range(3)} if packed else {name: range(n, n + 1) for n, name in enumerate(GRIDS)}
    )
    matrix = np.diag([pitch, pitch, pitch, 1.0])
    matrix[3, :3] = origin
    data = struct.pack("<q3I?", _MAGIC, _FILE_VERSION, *_LIBRARY_VERSION, True)
    data += b"00000000-0000-0000-0000-000000000000" + struct.pack("<2I", 0, len(grids))
    for name, channels in grids.items():
        data += (
            _text(name)
            + _text(f"Tree_{'vec3s' if packed else 'float'}_5_4_3_HalfFloat")
            + _text("")
        )
        head = struct.pack("<2I", _ACTIVE_VALUES_ONLY, 2)  # and two items of metadata
        head += _text("name") + _text("string") + _text(name)
        head += _text("is_saved_as_half_float") + _text("bool") + _text("\1")
        head += _text("AffineMap") + matrix.astype("<f8").tobytes()
        topology, leaves = _tree(volume.voxels, channels)
        offsets = np.cumsum([len(data) + 24, len(head) + len(topology), len(leaves)])
        data += struct.pack("<3q", *offsets) + head + topology + leaves
    write_bytes(path, data)


def _text(text: str) -> bytes:
    return struct.pack("<I", len(text)) + text.encode()


def _tree(voxels: np.ndarray, channels: range) -> tuple[bytes, bytes]:
    """The topology and leaves of some channels of (Z, Y, X, 4) `voxels`, in X, Y, Z order."""
    places = np.argwhere(_occupied(voxels, channels.start, channels.stop))
    upper, lower = (places >> 4) @ (1024, 32, 1), (places & 15) @ (256, 16, 1)

    topology = struct.pack(f"<I{4 * len(channels)}x2I3i", 1, 0, 1, 0, 0, 0) + _node(upper, 32**3)
    for parent in np.unique(upper):
        children = lower[upper == parent]
        topology += _node(children, 16**3) + b"\xff" * 64 * len(children)

    values = np.zeros((len(places), 8, 8, 8, len(channels)), np.uint16)
    _fill(voxels, channels.start, places[np.lexsort((lower, upper))], _HALF_FLOATS, values)
    leaves = np.empty((len(places), len(_LEAF_HEAD) + 1024 * len(channels)), np.uint8)
    leaves[:, : len(_LEAF_HEAD)] = _LEAF_HEAD
    leaves[:, len(_LEAF_HEAD) :] = values.view(np.uint8).reshape(-1, 1024 * len(channels))
    return topology, leaves.tobytes()


@kernel
def _occupied(voxels: np.ndarray, first: int, stop: int) -> np.ndarray:
    """(X, Y, Z) bool for each leaf."""
    nz, ny, nx, _ = voxels.shape
    occupied = np.zeros(((nx + 7) // 8, (ny + 7) // 8, (nz + 7) // 8), np.bool_)
    words, wanted = voxels.view(np.uint64), np.uint64((1 << 16 * stop) - (1 << 16 * first))
    for z in range(nz):
        for y in range(ny):
            for x in range(nx):
                if words[z, y, x, 0] & wanted:
                    occupied[x >> 3, y >> 3, z >> 3] = True
    return occupied


@kernel
def _fill(
    voxels: np.ndarray, first: int, places: np.ndarray, half_floats: np.ndarray, out: np.ndarray
) -> None:
    for leaf in range(len(places)):
        x, y, z = 8 * places[leaf]
        block = voxels[z : z + 8, y : y + 8, x : x + 8, first:]
        for k, j, i in np.ndindex(block.shape[:3]):
            for c in range(out.shape[4]):
                out[leaf, i, j, k, c] = half_floats[block[k, j, i, c]]


def _node(children: np.ndarray, slots: int) -> bytes:
    """An inner node: its mask of children, an empty mask of tiles, and no tile values."""
    present = np.zeros(slots, bool)
    present[children] = True
    return np.packbits(present, bitorder="little").tobytes() + bytes(slots // 8 + 1)
