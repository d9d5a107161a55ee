"""Train and validation splits that share no source, and no near-duplicate of one."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import cv2
import numpy as np

from ..kernels import kernel
from ..resizing import resized
from ..storage.hashes import content_hash

SPLITS = TRAIN, VALIDATION, TEST = "train", "val", "test"  # only other tools make the last
VALIDATION_SHARE = 0.1
FEWEST_SOURCES = 5

Fingerprint = tuple[int, int]
Link = tuple[str, str]

_NEAR_BITS = 12  # of 64


def source_file(source: str) -> str:
    """The id of the file that a source is in. A frame's id is its video's, a dash and a number."""
    return source.partition("-")[0]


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


def fingerprint(image: np.ndarray) -> Fingerprint:
    """Perceptual hashes of an RGB picture and its mirror image: signs of its lowest frequencies."""
    grey = cv2.cvtColor(resized(image, (128, 128)), cv2.COLOR_RGB2GRAY)
    lowest = cv2.dct(resized(grey, (32, 32)).astype(np.float32))[:8, :8]
    plain, mirrored = (
        int.from_bytes(np.packbits(block > np.median(block)).tobytes())
        for block in (lowest, lowest * (-1) ** np.arange(8))
    )
    return plain, mirrored


def near_duplicate_groups(fingerprints: Mapping[str, Fingerprint]) -> dict[str, str]:
    """For each key, the least key among those that it resembles, directly or through others."""
    keys = sorted(fingerprints)
    leaders = _leaders(*_bits([fingerprints[key] for key in keys]))
    return {key: keys[leader] for key, leader in zip(keys, leaders, strict=True)}


def joined(groups: Mapping[str, str], links: Iterable[Link]) -> dict[str, str]:
    """The groups, with those of linked keys made one under the lesser name."""
    names = sorted(set(groups.values()))
    places, parents = {name: n for n, name in enumerate(names)}, np.arange(len(names))
    for first, second in links:
        _join(parents, places[groups[first]], places[groups[second]])
    return {key: names[_leader(parents, places[group])] for key, group in groups.items()}


def resembling(
    fingerprints: Mapping[str, Fingerprint], others: Collection[Fingerprint]
) -> set[str]:
    """The keys of the pictures that are near-duplicates of one of the `others`."""
    near = _any_near(_bits(fingerprints.values())[0], *_bits(others))
    return {key for key, found in zip(fingerprints, near, strict=True) if found}


def _bits(fingerprints: Iterable[Fingerprint]) -> np.ndarray:
    """(2, N) uint64: the plain hashes, and the mirrored ones."""
    return np.array([*fingerprints], np.uint64).reshape(-1, 2).T.copy()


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
def _join(parents: np.ndarray, first: int, second: int) -> None:
    a, b = _leader(parents, first), _leader(parents, second)
    parents[max(a, b)] = min(a, b)


@kernel
def _near(bits: np.uint64, plain: np.uint64, mirrored: np.uint64) -> bool:
    return bool(min(_bit_count(bits ^ plain), _bit_count(bits ^ mirrored)) <= _NEAR_BITS)


@kernel
def _any_near(bits: np.ndarray, plain: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    found = np.zeros(len(bits), np.bool_)
    for i in range(len(bits)):
        for j in range(len(plain)):
            found[i] |= _near(bits[i], plain[j], mirrored[j])
    return found


@kernel
def _leaders(plain: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    parents = np.arange(len(plain))
    for i in range(len(plain)):
        for j in range(i):
            if _near(plain[i], plain[j], mirrored[j]):
                _join(parents, i, j)
    return np.array([_leader(parents, i) for i in range(len(plain))])
