"""The sheets of an evaluation: its best and worst pictures, and its strongest false alarms."""

from bisect import insort
from collections import defaultdict
from operator import itemgetter
from pathlib import Path

import numpy as np

from synth_backend.datasets.sheets import LABEL, PREDICTION, contact_sheet, fitted, outlined
from synth_backend.storage.images import write_image

_CASES, _TILE = 24, (320, 240)


class Cases:
    def __init__(self) -> None:
        self._sheets: dict[str, list[tuple[float, np.ndarray]]] = defaultdict(list)

    def offer(
        self, title: str, rank: float, image: np.ndarray, truth: np.ndarray, found: np.ndarray
    ) -> None:
        """Keep the picture, with its two bool masks, if its rank is among the sheet's lowest."""
        kept = self._sheets[title]
        if len(kept) < _CASES or rank < kept[-1][0]:
            tile = outlined(outlined(fitted(image, _TILE), truth, LABEL), found, PREDICTION)
            insort(kept, (rank, tile), key=itemgetter(0))
            del kept[_CASES:]

    def write(self, folder: Path) -> None:
        """The label is outlined in green and the prediction in cyan."""
        for title, kept in self._sheets.items():
            write_image(folder / f"{title}.jpg", contact_sheet([tile for _, tile in kept], 6))
