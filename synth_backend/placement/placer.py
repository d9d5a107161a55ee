"""A trained OSPNet as the compositor's placer."""

import io
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache

from ..compose.placing import PlacementMap
from ..datasets.formats.masks import read_mask
from ..flames.clip import Clip
from ..resizing import resized, size_of
from ..storage.files import write_bytes
from ..storage.hashes import file_hash
from ..training.device import choose_device, one_thread_each
from .model import SIDE, Backbone, load_ospnet, placer_weights, silhouette

_SCENES, _FLAMES = 3000, 20_000  # that a process remembers: about 230 MB and 20 MB
# Another shard may have finished and cleared up. Windows also refuses to replace a file that
# another worker has open, and to open one that is being replaced.
_NOT_SHARED = (FileNotFoundError, PermissionError)

Scene = tuple[np.ndarray, tuple[int, int]]  # the neck's features, and the background's size


class OspPlacer:
    """With no `weights` it uses those that come with flamesynth. Threads may share it.

    It works on one CPU thread a picture, so that a place never depends on the number of workers.
    """

    def __init__(self, weights: Path | str | None = None) -> None:
        self.weights = placer_weights(weights)
        with torch.random.fork_rng(devices=[]):
            self._model, about = load_ospnet(self.weights)
        self.real_fire, self.digest = about["real_fire"], file_hash(self.weights)
        self._shared: Path | None = None
        self._start()

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: vars(self)[name]
            for name in ("weights", "real_fire", "digest", "_model", "_shared")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()

    @contextmanager
    def sharing(self, folder: Path) -> Iterator[None]:
        self._shared = folder / ".placer"
        try:
            yield
        finally:
            shutil.rmtree(self._shared, ignore_errors=True)
            self._shared = None

    def placement_map(
        self, key: str, read: Callable[[], np.ndarray], clip: Clip, frame: int
    ) -> PlacementMap:
        with self._lock:
            if (clip.id, frame) not in self._flames:
                self._flames[clip.id, frame] = silhouette(read_mask(clip.mask_path(frame)))
            if key not in self._scenes:
                self._scenes[key] = self._shared_scene(key, read)
            return self._heads(self._scenes[key], self._flames[clip.id, frame])

    def __call__(self, background: np.ndarray, fire_mask: np.ndarray) -> PlacementMap:
        """For an (H, W, 3) uint8 sRGB background, and a flame's bool mask of any size."""
        with self._lock:
            return self._heads(self._scene(background), silhouette(fire_mask))

    def _start(self) -> None:
        self._backbone: Backbone | None = None
        self._scenes: LRUCache[str, Scene] = LRUCache(_SCENES)
        self._flames: LRUCache[tuple[str, int], np.ndarray] = LRUCache(_FLAMES)
        self._lock = threading.Lock()

    def _shared_scene(self, key: str, read: Callable[[], np.ndarray]) -> Scene:
        if self._shared is None:
            return self._scene(read())
        path = self._shared / f"{self.digest}-{key}.npz"
        with suppress(*_NOT_SHARED), np.load(path) as stored:
            return stored["features"], (int(stored["size"][0]), int(stored["size"][1]))
        (features, size), file = self._scene(read()), io.BytesIO()
        np.savez(file, features=features, size=size)
        with suppress(*_NOT_SHARED):
            write_bytes(path, file.getvalue())
        return features, size

    def _scene(self, background: np.ndarray) -> Scene:
        with one_thread_each(), torch.no_grad(), torch.autocast("cpu", enabled=False):
            if self._backbone is None:
                with torch.random.fork_rng(devices=[]):
                    self._backbone = Backbone(choose_device("cpu"))
            levels = self._backbone(torch.tensor(resized(background, (SIDE, SIDE))))
            features = self._model.scene([level[None] for level in levels])
        return features.half().contiguous().numpy(), size_of(background)

    def _heads(self, scene: Scene, flame: np.ndarray) -> PlacementMap:
        with one_thread_each(), torch.no_grad(), torch.autocast("cpu", enabled=False):
            maps = self._model(torch.from_numpy(scene[0]).float(), torch.from_numpy(flame)[None])
        return PlacementMap(maps[0].numpy(), scene[1])
