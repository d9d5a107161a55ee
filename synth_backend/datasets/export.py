"""`flamesynth export` for datasets: COCO, YOLO and Pascal VOC, with their splits."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError, require_choice
from ..parallel import threaded_map
from ..progress import Progress, console_progress
from ..resizing import size_of
from ..storage.files import write_bytes
from ..storage.hashes import content_hash, files_hash
from ..storage.images import encode_image, is_plain, opened
from ..storage.output import claimed
from .annotation import Annotation, Size
from .example import Example
from .exported import EXPORT, picture_notes, require_unmoved
from .formats.coco import CocoExporter, CocoPolygonExporter
from .formats.exporter import Exporter, Item
from .formats.masks import read_mask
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

    `smoke` adds a second class, from the dataset's smoke/ masks. The same call again resumes.
    """
    require_choice("--format", format, EXPORTERS)
    dataset, out = Dataset.open(Path(source), fire_class), Path(out)
    if out.resolve() == dataset.folder.resolve():
        raise InputError(f"{out} is the input; choose another --out.")
    plumes = _smoke_masks(dataset) if smoke else {}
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
    job["smoke_masks"] = files_hash(plumes) if smoke else None
    job |= EXPORTERS[format].settings(splits)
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
        exporter = EXPORTERS[format](folder, ("fire", "smoke")[: 1 + smoke])
        written = threaded_map(partial(_write_one, plumes, examples, stems, exporter), examples)
        exporter.finish(list(progress(written, len(examples), "image")))
    if caveat := exporter.caveat(splits):
        log.warning("%s", caveat)
    return out


def _smoke_masks(dataset: Dataset) -> dict[str, Path]:
    """By name. One of our own samples always has one; another picture need not."""
    folder = dataset.folder / "smoke"
    paths = {name: folder / f"{name}.png" for name in dataset.examples}
    found = {name: path for name, path in paths.items() if path.is_file()}
    if not found:
        raise InputError(f"{dataset.folder} has no smoke/ masks; leave out --smoke.")
    if bare := paths.keys() - found.keys():
        rows = manifest_rows(dataset.folder) if dataset.record else ()
        if lost := bare & {row["id"] for row in rows}:
            raise InputError(f"{paths[min(lost)]} is missing; copy it again, or leave out --smoke.")
        log.warning(
            "%d pictures, such as %s, have no mask in %s, and are exported with no smoke.",
            len(bare),
            min(bare),
            folder,
        )
    return found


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
    plumes: dict[str, Path],
    examples: dict[str, Example],
    stems: dict[str, str],
    exporter: Exporter,
    name: str,
) -> tuple[Item, Any]:
    example = examples[name]
    data, suffix, size = _plain_image(example.image, exporter.only_jpeg)
    found = example.annotation(size).at_size(size)
    if found.only_boxes and exporter.needs_outlines:
        raise InputError(f"{example.label} has only boxes; export it as coco or yolo.")
    objects = [(0, fire) for fire in found.whole().fires]
    if name in plumes:
        haze = Annotation.of_mask(read_mask(plumes[name])).at_size(size)
        objects += [(1, cloud) for cloud in haze.whole().fires]
    item = Item(stems[name], suffix, example.split or "", size)
    if not exporter.image_path(item).exists():
        write_bytes(exporter.image_path(item), data)
    return item, exporter.write(item, objects)


def _plain_image(path: Path, only_jpeg: bool) -> tuple[bytes, str, Size]:
    """The file itself if every tool reads it alike, and otherwise an upright sRGB copy."""
    with opened(path, header_only=True) as image:
        suffix, size = _SUFFIXES.get(image.format or "", ".jpg"), image.size
    if not (only_jpeg and suffix != ".jpg") and is_plain(path):
        return path.read_bytes(), suffix, size
    pixels, suffix = read_image(path), ".jpg" if only_jpeg else suffix
    return encode_image(pixels, suffix), suffix, size_of(pixels)
