"""`flamesynth refine`: a dataset with learned halo and reflection."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..compose.render import render
from ..datasets.annotation import Annotation
from ..datasets.example import Example
from ..datasets.exported import EXPORT
from ..datasets.formats.own import DatasetWriter, write_video_dataset
from ..datasets.labelled import Dataset, is_dataset
from ..datasets.manifest import MANIFEST, Chunks, manifest_rows
from ..datasets.record import DATASET, PARTS
from ..datasets.sample import Sample
from ..datasets.splitting import split_up
from ..errors import InputError
from ..parallel import cores, threaded_map
from ..progress import Progress, console_progress
from ..provenance import RealFire, inherited
from ..storage.files import write_bytes
from ..storage.hashes import content_hash, file_hash
from ..storage.images import opened, write_image
from ..storage.media import named_images
from ..storage.origins import origins
from ..storage.output import claimed
from ..training.device import choose_device, inference_threads, one_thread_each
from .edits import Edits, sample_files, shows
from .relighter import Relighter
from .steady import steadily_lit
from .subjects import Rebuilder, Subject, of_example, of_recipe

log = logging.getLogger(__name__)

Row = dict[str, Any]
_BATCH_PIXELS = 8_000_000  # that wait in memory for one pass through the generators


def refine(
    dataset: Path | str,
    out: Path | str,
    *,
    method: str | None = None,
    weights: Path | str | None = None,
    flames: Path | str | None = None,
    backgrounds: Path | str | None = None,
    occluder: Path | str | None = None,
    local_scale: float | None = None,
    fire_class: Sequence[str] = (),
    device: str | None = None,
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> Path:
    """Write the refined dataset to the folder `out`, and return it. The same call again resumes.

    What `paste` wrote is rebuilt from its recipes; `flames`, `backgrounds` and `occluder` are
    needed only if they have moved. Any other dataset, or folder of pictures, is cut-paste input.
    """
    source, out = Path(dataset), Path(out)
    relighter = Relighter(method, weights, local_scale, device)
    how = {"weights": file_hash(relighter.weights), "local_scale": relighter.local_scale}
    if not DATASET.marks(source):
        if flames or backgrounds or occluder:
            raise InputError(
                f"--flames, --backgrounds and --occluder are for what `paste` wrote, not {source}."
            )
        work: _Work = _foreign(source, fire_class)
    else:
        moved = {"flames": flames, "backgrounds": backgrounds, "occluder": occluder}
        work = _own(Dataset.open(source, fire_class), moved)
    job = {**work.job, "refined": {"method": relighter.model.method, **how}}
    notes = {**work.notes, "real_fire": inherited([work.real_fire, relighter.about["real_fire"]])}
    if work.rebuilder:
        notes["inputs"] = origins(out, **work.rebuilder.paths)
    if out.resolve() == source.resolve():
        raise InputError(f"{out} is the input; choose another --out.")
    with claimed(
        out, DATASET, job, overwrite=overwrite, inputs=work.inputs, names=work.names, notes=notes
    ) as folder:
        for path in work.copied:
            _copy(path, source, folder)
        if work.rebuilder and work.rebuilder.record.timing:
            _refine_video(work, work.rebuilder, relighter, folder, progress)
        else:
            threads = inference_threads(choose_device(device), cores())
            _refine_stills(work, relighter, threads, folder, progress)
    return out


@dataclass(frozen=True)
class _Work:
    job: Mapping[str, Any]  # with the count of samples
    real_fire: RealFire
    inputs: Sequence[Path]
    rows: Callable[[], Iterator[Row]]  # each with an id, a split, sources and a size
    subject: Callable[[Row], Subject | None]  # None for a sample that stays as it is
    # Writes a sample's files, given the refined sample if there is one, and returns its row.
    write: Callable[[Path, Row, Sample | None], Row]
    notes: Mapping[str, Any]
    names: Sequence[str] = ()
    rebuilder: Rebuilder | None = None
    copied: Sequence[Path] = ()


def _own(dataset: Dataset, given: Mapping[str, Any]) -> _Work:
    """Labels are copied, and so are the pictures that no recipe gives: edited and added ones."""
    folder, record = dataset.folder, dataset.record
    assert record
    if not record.paste:
        reason = "has been refined already" if record.refined else "was lit by Cycles"
        raise InputError(f"{folder} {reason}; more light would give it a second halo.")
    rebuilder, edits = Rebuilder.of(record, given), Edits.of(dataset)
    count = sum(1 for _ in manifest_rows(folder))
    if record.timing:
        _require_unedited(dataset, edits, rebuilder, count)
    if edits.added:
        log.warning("%d pictures were added to %s, and are not refined.", len(edits.added), folder)

    def subject(row: Row) -> Subject | None:
        if not row["boxes"]:
            return None
        image, shot = dataset.examples[row["id"]].image, rebuilder.still(row)
        changed = edits.is_changed(image)
        if changed or (changed is None and not shows(image, render(*shot).image)):
            log.warning("%s has been edited, and is not refined.", image)
            return None
        return of_recipe(*shot)

    def write(out: Path, row: Row, sample: Sample | None) -> Row:
        image, *labels = sample_files(dataset, row["id"])
        for path in labels if sample else (image, *labels):
            _copy(path, folder, out)
        if sample:
            write_image(out / image.relative_to(folder), sample.image)
        return row

    return _Work(
        {**record.job, "count": count, "manifest": file_hash(folder / MANIFEST), **edits.record()},
        dataset.real_fire,
        [*(folder / part for part in PARTS), *rebuilder.paths.values()],
        partial(manifest_rows, folder),
        subject,
        write,
        {"recipe": record.recipe} if record.recipe else {},
        rebuilder=rebuilder,
        copied=[path for name in edits.added for path in sample_files(dataset, name)],
    )


def _require_unedited(video: Dataset, edits: Edits, rebuilder: Rebuilder, count: int) -> None:
    """A video is filmed again from first to last, so no frame can be left as it is."""
    edited = sorted(edits.changed - {"video.mp4"})
    if count != rebuilder.record.count:
        edited.append(MANIFEST)
    if not edited and edits.is_changed(video.folder / MANIFEST) is None:
        for row, shot in zip(manifest_rows(video.folder), rebuilder.film(), strict=False):
            example, sample = video.examples[row["id"]], render(*shot)
            mask = example.read()[1].mask
            if not (shows(example.image, sample.image) and np.array_equal(mask, sample.mask)):
                edited.append(f"frame {row['id']}")
                break
    if edited:
        raise InputError(
            f"{edited[0]} of {video.folder} has been edited, and refining a video would undo "
            "that; refine it first, and edit the result."
        )


def _foreign(source: Path, fire_class: Sequence[str]) -> _Work:
    """Pictures are stored as PNG, so that what the light does not reach stays as it was."""
    if EXPORT.marks(source) and EXPORT.read(source).get("lit"):
        raise InputError(f"{source} has its firelight; refine a dataset before you export it.")
    if is_dataset(source):
        dataset = Dataset.open(source, fire_class, unmasked=True)
        guessed = {name for name, e in dataset.examples.items() if dataset.masked and not e.label}
        inputs = dataset.inputs
    elif fire_class:
        raise InputError(f"--fire-class is about labels, and {source} has none.")
    else:
        folder = source / "images" if (source / "images").is_dir() else source
        dataset = Dataset(source, {name: Example(p) for name, p in named_images(folder).items()})
        guessed, inputs = set(dataset.examples), [folder]
    if guessed:
        log.warning("%d pictures have no mask; theirs are guessed from colour.", len(guessed))
    examples = dict(zip(dataset.examples, split_up([*dataset.examples.values()]), strict=True))
    contents = [
        (name, e.split, e.sources[0], e.label and e.label.digest()) for name, e in examples.items()
    ]

    def rows() -> Iterator[Row]:
        for name, example in examples.items():
            with opened(example.image, header_only=True) as image:
                row = {
                    "id": name,
                    "split": example.split,
                    "sources": example.sources,
                    "size": image.size,
                }
            yield row | ({"mask": "guessed"} if name in guessed else {})

    def write(out: Path, row: Row, sample: Sample | None) -> Row:
        assert sample
        writer = DatasetWriter(out, len(examples), ".png")
        return row | writer.write(row["id"], sample, row["split"], row["sources"])

    return _Work(
        {"count": len(examples), "pictures": content_hash(repr(contents).encode())},
        dataset.real_fire,
        inputs,
        rows,
        lambda row: of_example(examples[row["id"]], row["id"] in guessed),
        write,
        {"synthetic": dataset.synthetic},
        list(examples),
    )


def _refine_stills(
    work: _Work, relighter: Relighter, threads: int, out: Path, progress: Progress
) -> None:
    writer = Chunks(out, work.job["count"])
    pending, rows = writer.pending(), enumerate(work.rows())

    def prepare(row: Row) -> tuple[Subject | None, Any]:
        subject = work.subject(row)
        if not (subject and subject.unlit.instances.any()):
            return subject, None
        return subject, relighter.prepare(
            subject.unlit.image, Annotation.of_numbers(subject.unlit.instances)
        )

    def refined(chunk: range, chosen: list[Row]) -> range:
        done = []
        step = max(1, _BATCH_PIXELS // max(row["size"][0] * row["size"][1] for row in chosen))
        for batch in (chosen[at : at + step] for at in range(0, len(chosen), step)):
            ready = [prepare(row) for row in batch]
            lights = iter(relighter.lights([unlit for _, unlit in ready if unlit]))
            done += [
                work.write(out, r, s.under(unlit and next(lights)) if s else None)
                for r, (s, unlit) in zip(batch, ready, strict=True)
            ]
        writer.commit(chunk, done)
        return chunk

    def jobs() -> Iterator[tuple[range, list[Row]]]:
        for chunk in pending:
            yield (
                chunk,
                list(islice((row for index, row in rows if index >= chunk.start), len(chunk))),
            )

    with one_thread_each():
        chunks = threaded_map(lambda job: refined(*job), jobs(), threads)
        finished = (index for chunk in chunks for index in chunk)
        for _ in progress(finished, sum(map(len, pending)), "image"):
            pass
    writer.finish()


def _copy(path: Path, source: Path, out: Path) -> None:
    write_bytes(out / path.relative_to(source), path.read_bytes())


def _refine_video(
    work: _Work, rebuilder: Rebuilder, relighter: Relighter, out: Path, progress: Progress
) -> None:
    assert rebuilder.record.timing
    rate, count = rebuilder.record.timing.frame_rate, rebuilder.record.count
    subjects = (of_recipe(*shot) for shot in islice(rebuilder.film(), count))
    frames = (partial(each.under, light) for each, light in steadily_lit(subjects, relighter, rate))
    write_video_dataset(out, count, rate, next(work.rows())["sources"], frames, progress)
