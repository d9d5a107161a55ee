"""`flamesynth export` for datasets: COCO, YOLO and Pascal VOC, with their splits."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError, named, require_choice
from ..parallel import threaded_map
from ..progress import Progress, console_progress
from ..resizing import size_of
from ..storage.files import write_bytes
from ..storage.hashes import content_hash
from ..storage.images import encode_image, is_plain, opened
from ..storage.output import claimed
from .annotation import FIRE, SMOKE, Size
from .class_list import ClassList
from .example import Example
from .exported import EXPORT, exported_objects, picture_notes, require_unmoved
from .formats.coco import CocoExporter, CocoPolygonExporter
from .formats.exporter import Exporter, Item
from .formats.masks import SmokeMask
from .formats.voc import VocExporter
from .formats.yolo import YoloExporter, YoloPolygonExporter
from .images import read_image
from .labelled import Dataset
from .manifest import manifest_rows
from .splitting import Splitter

log = logging.getLogger(__name__)

EXPORTERS: dict[str, type[Exporter]] = {
    "coco": CocoExporter,
    "coco-polygons": CocoPolygonExporter,
    "yolo": YoloExporter,
    "yolo-seg": YoloPolygonExporter,
    "voc": VocExporter,
}
_SUFFIXES = {"JPEG": ".jpg", "PNG": ".png"}


class _Written(NamedTuple):
    item: Item
    labels: Any  # what the exporter's `write` returned
    boxes: int  # how many of its instances have no outline


def export_dataset(
    source: Path | str,
    format: str,
    out: Path | str,
    *,
    smoke: bool = False,
    fire_class: Sequence[str] = (),
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> Path:
    """Write the dataset as coco, coco-polygons, yolo, yolo-seg or voc to `out`, and return it.

    `smoke` adds that class. Labels that `paste` kept from its backgrounds are always written, and
    their classes come first. The same call again resumes.
    """
    require_choice(named("format"), format, EXPORTERS)
    dataset, out = Dataset.open(Path(source), fire_class), Path(out)
    if out.resolve() == dataset.folder.resolve():
        raise InputError(f"{out} is the input; choose another {named('out')}.")
    kind, objects = EXPORTERS[format], _object_classes(dataset)
    classes = (objects or ClassList()).including(FIRE, *[SMOKE] * smoke)
    _check_classes(dataset, classes, format)
    splitter = Splitter([*dataset.examples.values()])
    examples = dict(zip(dataset.examples, splitter.examples, strict=True))
    if not dataset.synthetic and (straddling := splitter.straddling()):
        log.warning(
            "%d validation pictures of %s show scenes that are also in its training split, which "
            "flatters scores. Its splits are kept; without them, it would be split by scene.",
            len(straddling),
            source,
        )
    stems = _stems(examples)
    splits = {example.split for example in examples.values() if example.split}
    contents = [
        (stems[n], e.split, e.sources[0], e.label and e.label.digest()) for n, e in examples.items()
    ]
    job = {"format": format, "smoke": smoke, "dataset": content_hash(repr(contents).encode())}
    job["smoke_masks"] = _others_digest(examples) if smoke else None
    if objects:
        job["objects"] = classes.record() | {"labels": _others_digest(examples)}
    job |= kind.settings(splits)
    notes: dict[str, Any] = {"real_fire": dataset.real_fire, "synthetic": dataset.synthetic}
    notes["lit"] = bool(dataset.record and dataset.record.lit)
    if dataset.guessed:
        notes["guessed_masks"] = dataset.guessed
        log.warning("%d of these masks were guessed from colour.", dataset.guessed)
    notes |= picture_notes({stems[name]: example for name, example in examples.items()})
    names = list(stems.values())
    if format.startswith("yolo"):
        require_unmoved(out, {stems[n]: e.split for n, e in examples.items()}, overwrite)
    with claimed(
        out, EXPORT, job, overwrite=overwrite, inputs=dataset.inputs, names=names, notes=notes
    ) as folder:
        exporter = kind(folder, classes)
        written = threaded_map(partial(_write_one, examples, stems, exporter), examples)
        done = list(progress(written, len(examples), "image"))
        exporter.finish([(each.item, each.labels) for each in done])
    if kind.boxes_become and (boxes := sum(each.boxes for each in done)):
        log.warning(
            "%d objects have a box and no outline, so they are %s.", boxes, kind.boxes_become
        )
    if caveat := exporter.caveat(splits):
        log.warning("%s", caveat)
    return out


def _object_classes(dataset: Dataset) -> ClassList | None:
    """Those of the labels that `paste` kept, whether this is its dataset or an export of that."""
    if dataset.record:
        return dataset.record.object_classes
    kept = exported_objects(next(iter(dataset.examples.values())).image.parent)
    return kept and kept.including(*dataset.classes)


def _check_classes(dataset: Dataset, classes: ClassList, format: str) -> None:
    """Refuse classes that cannot be written, and name the labels that are left out."""
    if len(classes.names) > (most := EXPORTERS[format].most_classes):
        raise InputError(
            f"{dataset.folder} has {len(classes.names)} classes, and {format} holds {most}; "
            "export it as coco or yolo."
        )
    if left := [name for name in dataset.classes if name not in (*classes.names, SMOKE)]:
        log.warning("The labels of %s are left out, as they are not flame.", ", ".join(left))
    if SMOKE not in classes.names:
        return
    if SMOKE not in dataset.classes:
        raise InputError(
            f"{dataset.folder} has no smoke/ masks or class of smoke; leave out {named('smoke')}."
        )
    # One of our own samples always has a mask; another picture need not.
    for row in manifest_rows(dataset.folder) if dataset.record else ():
        if not any(isinstance(each, SmokeMask) for each in dataset.examples[row["id"]].others):
            raise InputError(
                f"{dataset.folder / SMOKE / row['id']}.png is missing; copy it again, "
                f"or leave out {named('smoke')}."
            )
    if bare := [n for n, each in dataset.examples.items() if SMOKE not in each.classes.names]:
        log.warning(
            "%d pictures, such as %s, have no label for smoke, and are exported with none.",
            len(bare),
            min(bare),
        )


def _others_digest(examples: dict[str, Example]) -> str:
    digests = [(name, each.others_digest()) for name, each in examples.items() if each.others]
    return content_hash(repr(digests).encode())


def _stems(examples: dict[str, Example]) -> dict[str, str]:
    """Each image's own stem, unless two share it; those keep their folders in the name."""
    uses = Counter(example.image.stem.casefold() for example in examples.values())
    stems, taken = {}, {stem for stem, count in uses.items() if count == 1}
    for name, example in examples.items():
        stem = example.image.stem
        if uses[stem.casefold()] > 1:
            stem = name.replace("/", "_")
            while stem.casefold() in taken:
                stem += "_"
            taken.add(stem.casefold())
        stems[name] = stem
    return stems


def _write_one(
    examples: dict[str, Example],
    stems: dict[str, str],
    exporter: Exporter,
    name: str,
) -> _Written:
    example = examples[name]
    data, suffix, size = _plain_image(example.image, exporter.only_jpeg)
    found = example.annotation(size).at_size(size)
    if found.only_boxes and exporter.needs_outlines:
        raise InputError(f"{example.label} has only boxes; export it as coco or yolo.")
    names = exporter.classes.names
    shapes = [*found.whole().fires, *(found.others if names[1:] else ())]
    objects = [(names.index(each.class_name), each) for each in shapes if each.class_name in names]
    item = Item(stems[name], suffix, example.split or "", size)
    if not exporter.image_path(item).exists():
        write_bytes(exporter.image_path(item), data)
    boxes = sum(shape.pixels is None for _, shape in objects)
    return _Written(item, exporter.write(item, objects), boxes)


def _plain_image(path: Path, only_jpeg: bool) -> tuple[bytes, str, Size]:
    """The file itself if every tool reads it alike, and otherwise an upright sRGB copy."""
    with opened(path, header_only=True) as image:
        suffix, size = _SUFFIXES.get(image.format or "", ".jpg"), image.size
    if not (only_jpeg and suffix != ".jpg") and is_plain(path):
        return path.read_bytes(), suffix, size
    pixels, suffix = read_image(path), ".jpg" if only_jpeg else suffix
    return encode_image(pixels, suffix), suffix, size_of(pixels)
