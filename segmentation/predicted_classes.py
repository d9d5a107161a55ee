"""Which classes of stored predictions are flame. Their numbers need not be the truth's."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from synth_backend.datasets.classes import fire_classes, fire_names
from synth_backend.datasets.example import Label
from synth_backend.datasets.formats.coco import CocoLabel
from synth_backend.datasets.formats.masks import MaskFile, mask_files
from synth_backend.datasets.formats.yolo import YoloLabel
from synth_backend.errors import InputError, named
from synth_backend.storage.images import holds_fractions


@dataclass(frozen=True)
class _Numbering:
    """The classes of a truth that numbers them."""

    yolo: bool  # or else COCO
    names: Mapping[str, str]  # by number; a name may be empty
    flames: set[str]

    def readings(self, used: Collection[str], yolo: bool) -> Iterator[set[str]]:
        """Flame's among the `used` numbers of predictions, for each way that they fit these."""
        if yolo and not self.yolo:
            return
        # COCO results for a YOLO set count from 0 or, as Ultralytics now writes them, from 1.
        for first in (0, 1) if self.yolo and not yolo else (0,):
            own = {n: str(int(n) - first) if n.isdecimal() else n for n in used}
            if set(own.values()) <= self.names.keys() or (yolo and not any(self.names.values())):
                yield {number for number in used if own[number] in self.flames}


class PredictedClasses:
    """`chosen` is `predicted_class`. `fire_class` serves where it cannot mean another class."""

    def __init__(
        self, truths: Iterable[Label], fire_class: Collection[str], chosen: Collection[str]
    ) -> None:
        self._fire_class, self._chosen = fire_class, chosen
        self._truths: list[_Numbering] = []
        self._unexplained: dict[str, str] = {}  # numbers that fit no truth, from every source
        self._has_classes = self._has_choice = False
        # The labels of one file or folder share their table of names, so one stands for all.
        for label in {id(getattr(each, "names", each)): each for each in truths}.values():
            if numbering := _numbering(label, fire_class):
                self._truths.append(numbering)
            self._has_classes |= not isinstance(label, MaskFile)
            if isinstance(label, MaskFile):
                self._has_choice |= bool(label.fire_class)
            else:
                self._has_choice |= not numbering or len(numbering.names) > 1

    def masks(self, paths: Mapping[str, Path]) -> dict[str, MaskFile]:
        """Masks of several values share those of a truth that is masks too."""
        if all(map(holds_fractions, paths.values())):
            return {name: MaskFile(path, chances=True) for name, path in paths.items()}
        shared = () if self._has_classes and self._has_choice else self._fire_class
        with self._advice():
            return mask_files(paths, self._chosen or shared, predicted=True)

    def flames(self, names: Mapping[str, str], yolo: bool, source: Path) -> set[str]:
        """Flame's numbers, given the `names` of the predictions' classes, which may be empty."""
        with self._advice():
            if any(names.values()):
                return fire_classes(names, self._chosen or self._by_name(names), source)
            return self._unnamed(names, yolo, source)

    def _by_name(self, names: Mapping[str, str]) -> Collection[str]:
        """What `fire_class` chose in the truth, by its name, if the predictions have that too."""
        if not (self._fire_class and (self._has_classes or self._has_choice)):
            return self._fire_class
        own = {name.strip().casefold(): name for name in names.values()}
        meant = {truth.names.get(n, "") for truth in self._truths for n in truth.flames}
        found = {own[key] for name in meant if (key := name.strip().casefold()) in own}
        if any(value.strip().casefold() in own for value in self._fire_class):
            found |= fire_names(names.values(), self._fire_class, named("predictions"))
        return found

    def _unnamed(self, names: Mapping[str, str], yolo: bool, source: Path) -> set[str]:
        given = self._chosen or (() if self._has_choice else self._fire_class)
        if self._chosen or any(value.strip().isdecimal() for value in given):
            return fire_classes(names, given, source, complete=False)
        several = (truth for truth in self._truths if len(truth.names) > 1)
        readings = [flames for truth in several for flames in truth.readings(names, yolo)]
        if not readings:
            # A lone number is flame only if the detector uses no other one for another set.
            subject = f"{source}, with the other predictions," if self._unexplained else source
            self._unexplained |= names
            return fire_classes(self._unexplained, (), subject)
        if any(flames != readings[0] for flames in readings):
            listed = ", ".join({name or n: 0 for t in self._truths for n, name in t.names.items()})
            raise InputError(
                f"the class numbers of {source} ({', '.join(names)}) fit the truth's classes "
                f"({listed}) in two ways; choose flame's number with {named('predicted_class')}."
            )
        return readings[0]

    @contextmanager
    def _advice(self) -> Iterator[None]:
        """The readers advise `fire_class`, which may be taken by the truth."""
        try:
            yield
        except InputError as error:
            if not (self._chosen or self._has_classes or self._has_choice):
                raise
            raise InputError(error.spelled(_for_predictions)) from None


def _for_predictions(parameter: str, value: str | None) -> str:
    return named("predicted_class" if parameter == "fire_class" else parameter, value)


def _numbering(label: Label, fire_class: Collection[str]) -> _Numbering | None:
    if isinstance(label, YoloLabel):
        names = {str(number): name for number, name in label.names.items()}
        return _Numbering(True, names, set(map(str, label.classes)))
    if isinstance(label, CocoLabel):
        return _Numbering(False, label.names, fire_classes(label.names, fire_class, label.source))
    return None
