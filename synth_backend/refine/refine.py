"""`flamesynth refine`: a dataset with learned halo and reflection."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ..datasets.annotation import Annotation
from ..datasets.formats.own import write_video_dataset
from ..datasets.labelled import Dataset
from ..datasets.manifest import Chunks
from ..datasets.record import DATASET
from ..errors import InputError, named
from ..parallel import cores, threaded_map
from ..progress import Progress, console_progress
from ..provenance import inherited
from ..storage.output import claimed
from ..training.device import inference_threads, one_thread_each
from .foreign import ForeignSource
from .pasted import PastedSource
from .relighter import Relighter
from .source import Row, Source
from .steady import steadily_lit
from .subjects import Subject, of_recipe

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
    path, out = Path(dataset), Path(out)
    relighter = Relighter(method, weights, local_scale, device)
    moved = {"flames": flames, "backgrounds": backgrounds, "occluder": occluder}
    source = _source(path, fire_class, moved)
    job = {**source.job, "refined": relighter.record()}
    notes = source.notes(out, inherited([source.real_fire, relighter.about["real_fire"]]))
    if out.resolve() == path.resolve():
        raise InputError(f"{out} is the input; choose another {named('out')}.")
    with claimed(
        out,
        DATASET,
        job,
        overwrite=overwrite,
        inputs=source.inputs,
        names=source.names,
        notes=notes,
    ) as folder:
        if isinstance(source, PastedSource):
            source.copy_added(folder)
        if isinstance(source, PastedSource) and source.rebuilder.record.timing:
            _refine_video(source, relighter, folder, progress)
        else:
            _refine_stills(source, relighter, folder, progress)
    return out


def _source(
    path: Path, fire_class: Sequence[str], moved: Mapping[str, Path | str | None]
) -> Source:
    if DATASET.marks(path):
        return PastedSource(Dataset.open(path, fire_class), moved)
    if any(moved.values()):
        raise InputError(
            f"{named('flames')}, {named('backgrounds')} and {named('occluder')} are for what "
            f"`paste` wrote, not {path}."
        )
    return ForeignSource(path, fire_class)


def _refine_stills(source: Source, relighter: Relighter, out: Path, progress: Progress) -> None:
    writer = Chunks(out, source.job["count"])
    pending, rows = writer.pending(), enumerate(source.rows())

    def prepare(row: Row) -> tuple[Subject | None, Any]:
        subject = source.subject(row)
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
                source.write(out, r, s.under(unlit and next(lights)) if s else None)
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

    threads = inference_threads(relighter.device, cores())
    with one_thread_each():
        chunks = threaded_map(lambda job: refined(*job), jobs(), threads)
        finished = (index for chunk in chunks for index in chunk)
        for _ in progress(finished, sum(map(len, pending)), "image"):
            pass
    writer.finish()


def _refine_video(
    source: PastedSource, relighter: Relighter, out: Path, progress: Progress
) -> None:
    rebuilder = source.rebuilder
    assert rebuilder.record.timing
    rate, count = rebuilder.record.timing.frame_rate, rebuilder.record.count
    subjects = (of_recipe(*shot) for shot in islice(rebuilder.film(), count))
    frames = (partial(each.under, light) for each, light in steadily_lit(subjects, relighter, rate))
    write_video_dataset(out, count, rate, next(source.rows())["sources"], frames, progress)
