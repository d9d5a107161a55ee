"""Writing a `Volume` as an OpenVDB file.

OpenVDB has no wheel, and Blender's 4.2 wheel and some Linux builds lack its Python module. This is
file version 224 with a 5-4-3 tree of half floats: one top node, and leaves that are fully active.
"""

import struct
from pathlib import Path

import numpy as np

from ..datasets.files import write_bytes
from .detail import FULL, Volume

GRIDS = ("fuel", "heat", "smoke")  # the channels of a `Volume`

_MAGIC, _FILE_VERSION, _LIBRARY_VERSION = 0x56444220, 224, (8, 1)
_ACTIVE_VALUES_ONLY = 2  # the compression flag under which inactive voxels are not stored
_LEAF = np.dtype([("active", "u1", 64), ("inactive_kind", "u1"), ("values", "<f2", 512)])
_HALF_FLOATS = (np.arange(FULL + 1) / FULL).astype(np.float16)


def write_vdb(path: Path, volume: Volume, origin: np.ndarray, pitch: float) -> None:
    """Save with voxel (x, y, z) at `origin + (x, y, z) * pitch`."""
    matrix = np.diag([pitch, pitch, pitch, 1.0])
    matrix[3, :3] = origin
    data = struct.pack("<q3I?", _MAGIC, _FILE_VERSION, *_LIBRARY_VERSION, True)
    data += b"00000000-0000-0000-0000-000000000000" + struct.pack("<2I", 0, len(GRIDS))
    for channel, name in enumerate(GRIDS):
        data += _text(name) + _text("Tree_float_5_4_3_HalfFloat") + _text("")
        head = struct.pack("<2I", _ACTIVE_VALUES_ONLY, 2)  # and two items of metadata
        head += _text("name") + _text("string") + _text(name)
        head += _text("is_saved_as_half_float") + _text("bool") + _text("\1")
        head += _text("AffineMap") + matrix.astype("<f8").tobytes()
        topology, leaves = _tree(volume.voxels[..., channel])
        offsets = np.cumsum([len(data) + 24, len(head) + len(topology), len(leaves)])
        data += struct.pack("<3q", *offsets) + head + topology + leaves
    write_bytes(path, data)


def _text(text: str) -> bytes:
    return struct.pack("<I", len(text)) + text.encode()


def _tree(voxels: np.ndarray) -> tuple[bytes, bytes]:
    """The topology and the leaf values of (Z, Y, X) uint16 `voxels`. Nodes are in X, Y, Z order."""
    padded = np.pad(voxels, [(0, -side % 8) for side in voxels.shape])
    nz, ny, nx = (side // 8 for side in padded.shape)
    blocks = padded.reshape(nz, 8, ny, 8, nx, 8)
    places = np.argwhere(blocks.max(axis=1).max(axis=2).max(axis=3).T)
    upper, lower = (places >> 4) @ (1024, 32, 1), (places & 15) @ (256, 16, 1)

    topology = struct.pack("<If2I3i", 1, 0, 0, 1, 0, 0, 0) + _node(upper, 32**3)
    for parent in np.unique(upper):
        children = lower[upper == parent]
        topology += _node(children, 16**3) + b"\xff" * 64 * len(children)

    x, y, z = places[np.lexsort((lower, upper))].T
    leaves = np.zeros(len(places), _LEAF)
    leaves["active"] = 255
    leaves["values"] = _HALF_FLOATS[blocks[z, :, y, :, x, :].transpose(0, 3, 2, 1).reshape(-1, 512)]
    return topology, leaves.tobytes()


def _node(children: np.ndarray, slots: int) -> bytes:
    """An inner node: its mask of children, an empty mask of tiles, and no tile values."""
    present = np.zeros(slots, bool)
    present[children] = True
    return np.packbits(present, bitorder="little").tobytes() + bytes(slots // 8 + 1)
