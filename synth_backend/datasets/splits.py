"""Train and validation splits that share no source, and no near-duplicate of one."""

from collections import Counter
from collections.abc import Mapping

import cv2
import numpy as np

from ..kernels import kernel
from .files import content_hash
from .images import resized

SPLITS = TRAIN, VALIDATION, TEST = "train", "val", "test"  # only other tools make the last
VALIDATION_SHARE = 0.1
FEWEST_SOURCES = 5

_NEAR_BITS = 12  # of 64


def held_out(groups: Mapping[str, str]) -> set[str]:
    """About a tenth of the keys, in whole groups; none if there are too few groups."""
    sizes = Counter(groups.values())
    if len(sizes) < FEWEST_SOURCES:
        return set()
    room, chosen = max(min(sizes.values()), round(VALIDATION_SHARE * len(groups))), set()
    for group in sorted(sizes, key=lambda group: content_hash(group.encode())):
        if sizes[group] <= room:
            room -= sizes[group]
            chosen.add(group)
    return {key for key, group in groups.items() if group in chosen}


def fingerprint(image: np.ndarray) -> tuple[int, int]:
    """Perceptual hashes of an RGB picture and its mirror image: signs of its lowest frequencies."""
    grey = cv2.cvtColor(resized(image, (128, 128)), cv2.COLOR_RGB2GRAY)
    lowest = cv2.dct(resized(grey, (32, 32)).astype(np.float32))[:8, :8]
    plain, mirrored = (
        int.from_bytes(np.packbits(block > np.median(block)).tobytes())
        for block in (lowest, lowest * (-1) ** np.arange(8))
    )
    return plain, mirrored


def near_duplicate_groups(fingerprints: Mapping[str, tuple[int, int]]) -> dict[str, str]:
    """For each key, the least key among those that it resembles, directly or through others."""
    keys = sorted(fingerprints)
    bits = np.array([fingerprints[key] for key in keys], np.uint64).reshape(-1, 2)
    leaders = _leaders(bits[:, 0].copy(), bits[:, 1].copy())
    return {key: keys[leader] for key, leader in zip(keys, leaders, strict=True)}


@kernel
def _bit_count(bits: np.uint64) -> np.uint64:
    count = np.uint64(0)
    while bits:  # LLVM turns this into one instruction
        bits &= bits - np.uint64(1)
        count += np.uint64(1)
    return count


@kernel
def _leader(parents: np.ndarray, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@kernel
def _leaders(plain: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    parents = np.arange(len(plain))
    for i in range(len(plain)):
        for j in range(i):
            if (
                min(_bit_count(plain[i] ^ plain[j]), _bit_count(plain[i] ^ mirrored[j]))
                <= _NEAR_BITS
            ):
                a, b = _leader(parents, i), _leader(parents, j)
                parents[max(a, b)] = min(a, b)
    return np.array([_leader(parents, i) for i in range(len(plain))])
