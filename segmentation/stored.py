"""Another tool's predictions, each given to its test picture."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from synth_backend.datasets.annotation import Annotation, Instance, Size, grouped
from synth_backend.datasets.example import Example, Label
from synth_backend.datasets.formats.masks import MaskFile
from synth_backend.datasets.formats.yolo import has_rows, is_label
from synth_backend.errors import InputError, named
from synth_backend.resizing import size_of
from synth_backend.storage.images import read_values

from .matching import Key, Matcher, PictureSet
from .predicted_classes import PredictedClasses
from .prediction_files import is_results, read_predictions
from .rule import AlarmRule, fractions

_LOWER_CUTS = 3  # of a probability mask, each at half of the last
_BEYOND = 1.1  # of the picture; a box that starts further out was found at another size


class StoredPredictions:
    """The predictions in `sources` for the pictures of `sets`. `match_by` is "id" or "name"."""

    def __init__(
        self,
        sources: Sequence[Path],
        sets: Sequence[PictureSet],
        classes: PredictedClasses,
        rule: AlarmRule,
        match_by: str | None = None,
    ) -> None:
        self._rule, self._matcher, self._match_by = rule, Matcher(sets), match_by
        self._labels: dict[Key, Label] = {}
        self._advice: dict[Path, str] = {}  # for a parent folder that lacks a set's own
        self.notes: list[str] = []
        self.inputs: set[Path] = set()  # folders in which any picture would be a prediction
        all_masks, numbered = True, False
        for source in sources:
            for part, within in self._parts(source, sets):
                stored = read_predictions(part, source, classes)
                masks = [each for each in stored.values() if isinstance(each, MaskFile)]
                self.inputs |= {each.path.parent for each in masks}
                all_masks &= bool(masks)
                numbered |= is_results(stored)
                try:
                    matched = self._matched(stored, part, within)
                except InputError as error:
                    if part not in self._advice:
                        raise
                    fault = error.template.partition("; ")[0]
                    raise InputError(f"{fault}. {self._advice[part]}") from None
                for key, name in matched.items():
                    if (other := self._labels.setdefault(key, stored[name])) is not stored[name]:
                        raise InputError(f"{other} and {stored[name]} are for one picture.")
        if match_by and not (numbered and self._matcher.has_ids):
            raise InputError(
                f"{named('match_by')} is for a list of COCO results on a COCO dataset."
            )
        scored = (t.key for each in sets for t in each.targets if t.scored)
        if self._labels and self._labels.keys().isdisjoint(scored):
            raise InputError(
                f"no prediction in {sources[0]} is for an image of that {named('split')}."
            )
        for each in sets:
            self._require_whole(each, all_masks)

    def __call__(self, key: Key, size: Size) -> Annotation:
        """The prediction for a picture of this size, with the rule's mask, at its own size."""
        if (label := self._labels.get(key)) is None:
            return Annotation(size, [])
        if isinstance(label, MaskFile) and label.chances:
            return Example(key[0], _Chances(label, self._rule.threshold)).annotation(size)
        found = Example(key[0], label).annotation(size)
        if isinstance(label, MaskFile):
            return found
        if (fractions(found.fires, found)[:, :2] > _BEYOND).any():
            raise InputError(
                f"{label} has a box far outside its {found.size[0]}x{found.size[1]} picture; "
                "give x, y, width and height in the picture's own pixels."
            )
        raised = [fire for fire in found.fires if self._rule.raised(fire.score)]
        return Annotation(found.size, found.fires, Annotation(found.size, raised).mask)

    def _parts(self, source: Path, sets: Sequence[PictureSet]) -> list[tuple[Path, str]]:
        """`source` whole; or, if it has a folder or file named as each set, those and the names."""
        if not source.is_dir() or any((source / name).is_dir() for name in ("masks", "labels")):
            return [(source, "")]
        entries = [path for path in sorted(source.iterdir()) if not path.name.startswith(".")]
        by_set = {p.name: p for p in entries if p.is_dir()}
        by_set = {p.stem: p for p in entries if p.suffix.lower() == ".json"} | by_set
        wanted = {each.name for each in sets}
        others = sorted(by_set.keys() - wanted)
        loose = any(is_label(p) and (has_rows(p) or not p.stat().st_size) for p in entries)
        if loose or not self._matcher.folders.isdisjoint(others):
            return [(source, "")]
        if missing := sorted(wanted - by_set.keys()):
            if len(by_set) > 1:
                self._advice[source] = (
                    f"{source} has {', '.join(by_set)}, and no folder named {missing[0]}; name one "
                    f"so, even if it is empty, or give each set's own folder as "
                    f"{named('predictions')}."
                )
            return [(source, "")]
        if others:
            self.notes.append(f"{source}: {', '.join(others)} match no set, and were not used.")
        return [(by_set[name], name) for name in sorted(wanted)]

    def _matched(self, stored: Mapping[str, Label], source: Path, within: str) -> dict[Key, str]:
        """A list of COCO results may give the truth's ids, or numeric file names."""
        if not (is_results(stored) and self._matcher.has_ids):
            return self._matcher.match(stored, source, within)
        readings, errors = [], []
        for way in [self._match_by] if self._match_by else ["id", "name"]:
            try:
                readings.append(self._matcher.match(stored, source, within, by_id=way == "id"))
            except InputError as error:
                errors.append(error)
        if not readings:
            raise errors[0]
        by_name = {name: key for key, name in readings[-1].items()}
        for key, name in readings[0].items():
            if by_name[name] != key:
                raise InputError(
                    f"image_id {name} in {source} is {key[0]} by the truth's ids, but "
                    f"{by_name[name][0]} by name; "
                    f"choose with {named('match_by', 'id')} or {named('match_by', 'name')}."
                )
        return readings[0]

    def _require_whole(self, pictures: PictureSet, all_masks: bool) -> None:
        """Detectors write no file where they see nothing, but a segmenter writes every mask."""
        labels = {t: self._labels.get(t.key) for t in pictures.targets if t.scored}
        if all_masks or any(isinstance(label, MaskFile) for label in labels.values()):
            for target in (target for target, label in labels.items() if label is None):
                raise InputError(f"{target} has no prediction; add the mask {target.name}.png.")
        elif not any(labels.values()):
            self.notes.append(
                f"no prediction is for {pictures.source}, so it counts as having no detection."
            )


class _Chances:
    """A grey mask of probabilities, as a label. A fire scores its highest one."""

    def __init__(self, mask: MaskFile, threshold: float) -> None:
        self._mask, self._threshold = mask, threshold

    def __str__(self) -> str:
        return str(self._mask)

    def read(self, size: Size) -> Annotation:
        levels = read_values(self._mask.path).max(axis=2)
        mask = (levels >= 255 * self._threshold) & (levels > 0)
        fires = _scored(mask, levels)
        # Places that do not reach the threshold still rank the picture.
        peak = int(levels.max(where=~mask, initial=0))
        for _ in range(_LOWER_CUTS):
            fires += [f for f in _scored(levels > peak // 2, levels) if f.score <= peak / 255]
            peak //= 2
        return Annotation(size_of(mask), fires, mask)

    def digest(self) -> str:
        return self._mask.digest()


def _scored(mask: np.ndarray, levels: np.ndarray) -> list[Instance]:
    fires = grouped(mask)
    return [replace(f, score=float(levels[f.window][f.pixels].max() / 255)) for f in fires]
