"""Box and mask mAP, by pycocotools."""

import io
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from synth_backend.datasets.annotation import Annotation
from synth_backend.datasets.formats.outlines import coco_entry


class Detections:
    """Collects true and predicted fires, image by image."""

    def __init__(self) -> None:
        self._images: list[dict[str, int]] = []
        self._truths: list[dict[str, Any]] = []
        self._found: list[dict[str, Any]] = []

    def add(self, found: Annotation, truth: Annotation) -> None:
        """Both are of one size."""
        number = len(self._images)
        self._images.append({"id": number, "width": truth.size[0], "height": truth.size[1]})
        for entries, annotation in ((self._truths, truth), (self._found, found)):
            for fire in annotation.fires:
                entry = coco_entry(fire, truth.size, len(entries) + 1, number, 1)
                entries.append({**entry, "score": fire.score, "iscrowd": int(fire.ignored)})

    def scores(self, masks: bool) -> dict[str, float | None]:
        """mAP over IoU 0.5 to 0.95, and at 0.5, of boxes and, if there are any, of `masks`."""
        result: dict[str, float | None] = {}
        counted = any(not entry["iscrowd"] for entry in self._truths)
        for name, kind in (("box", "bbox"), ("mask", "segm")):
            possible = counted and (masks or name == "box")
            whole, half = self._average_precision(kind) if possible else (None, None)
            result |= {f"{name}_map": whole, f"{name}_map50": half}
        return result

    def _average_precision(self, kind: str) -> tuple[float, float]:
        with redirect_stdout(io.StringIO()):  # it talks
            scorer = COCOeval(self._indexed(self._truths), self._indexed(self._found), kind)
            scorer.params.areaRng, scorer.params.maxDets = scorer.params.areaRng[:1], [100]
            scorer.evaluate()
            scorer.accumulate()
        precision = scorer.eval["precision"]
        return float(np.mean(precision)), float(np.mean(precision[0]))

    def _indexed(self, entries: list[dict[str, Any]]) -> COCO:
        index = COCO()
        index.dataset = {"images": self._images, "annotations": entries, "categories": [{"id": 1}]}
        index.createIndex()
        return index
