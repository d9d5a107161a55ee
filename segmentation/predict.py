"""`flamesynth predict`: flame masks and overlays for images and videos."""

import csv
import json
import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from synth_backend.datasets.images import decodable, read_image
from synth_backend.datasets.labelled import is_dataset
from synth_backend.datasets.sheets import PREDICTION, outlined
from synth_backend.errors import InputError, named
from synth_backend.parallel import background_writer, prefetch
from synth_backend.progress import Progress, console_progress
from synth_backend.storage.decoding import UndecodableError
from synth_backend.storage.files import atomic
from synth_backend.storage.hashes import file_hash, files_hash
from synth_backend.storage.images import write_image, write_mask
from synth_backend.storage.media import named_media
from synth_backend.storage.output import OutputFormat, claimed
from synth_backend.storage.videos import Video, frame_name, is_video, video_writer
from synth_backend.training.weights import weights_path

from .predictor import Predictor
from .rule import AlarmRule

log = logging.getLogger(__name__)

PREDICTIONS = OutputFormat(
    "predictions.json",
    "flamesynth-predictions",
    1,
    r"(?=masks/.+\.png$|overlays/.+\.(?:jpg|mp4)$|tables/.+\.csv$)"
    r"\w+/(?P<name>.+?)(?:/frame-\d{7}(?=\.png$))?\.\w+",
)


def predict(
    run: Path | str,
    source: Path | str,
    out: Path | str,
    *,
    detail: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> Path:
    """Write masks/ and overlays/ for a folder, an image or a video into `out`, and return it.

    Each video also gets a table. `detail` is the longer side of the closest look for small flames.
    """
    source, out = Path(source), Path(out)
    _require_no_dataset(out)
    predictor, files = Predictor(run, device, detail), named_media(source)
    videos = {name: path for name, path in files.items() if is_video(path)}
    images = {name: path for name, path in files.items() if name not in videos}
    for name, path in images.items():
        if (stem := name.rpartition("/frame-")[0]) in videos:
            raise InputError(f"{path} and a frame of {videos[stem]} share a name; rename one.")
    job = {
        "weights": file_hash(weights_path(Path(run), "train")),
        "inputs": files_hash(files),
        "detail": detail,
    }
    # On its own, a damaged file is an error and not one to skip.
    opened = {name: Video.open(path) for name, path in videos.items() if len(files) == 1}
    for path in images.values() if len(files) == 1 else ():
        read_image(path)
    with claimed(
        out, PREDICTIONS, job, overwrite=overwrite, inputs=[source], names=list(files)
    ) as folder:
        _predict_images(predictor, images, len(files), folder, progress)
        for name, path in videos.items():
            if (folder / "tables" / f"{name}.csv").exists():  # it is the last to be finished
                continue
            try:
                video = opened.get(name) or Video.open(path)
            except UndecodableError as error:
                log.warning("Skipped: %s", error)
            else:
                _predict_video(predictor, video, name, folder, progress)
    return out


def _require_no_dataset(out: Path) -> None:
    """Any tool takes masks/ beside images/ for their labels."""
    if not out.is_dir():
        return
    beside = [p for p in out.iterdir() if p.name.casefold().endswith("images") and p.is_dir()]
    if beside or (not PREDICTIONS.marks(out) and is_dataset(out)):
        raise InputError(
            f"{out} holds {f'{beside[0].name}/' if beside else 'a dataset'}, so predicted masks "
            f"there would pass for true labels; choose another {named('out')}."
        )


def _predict_images(
    predictor: Predictor, images: Mapping[str, Path], total: int, out: Path, progress: Progress
) -> None:
    pending = {n: path for n, path in images.items() if not (out / "masks" / f"{n}.png").exists()}
    if not pending:
        return

    def write(name: str, image: np.ndarray, mask: np.ndarray) -> None:
        write_image(out / "overlays" / f"{name}.jpg", outlined(image, mask, PREDICTION))
        write_mask(out / "masks" / f"{name}.png", mask)

    with background_writer(write, 1) as write_later:
        for name, image in progress(prefetch(decodable(pending, total), 1), len(pending), "image"):
            write_later(name, image, predictor(image))


def _predict_video(
    predictor: Predictor, video: Video, stem: str, out: Path, progress: Progress
) -> None:
    with (
        atomic(out / "tables" / f"{stem}.csv") as partial,
        partial.open("w", newline="") as file,
        video_writer(out / "overlays" / f"{stem}.mp4", video.frame_rate) as add_frame,
    ):
        rows = csv.writer(file)
        rows.writerow(["frame", "time", "flame_pixels", "flame_area", "fires", "boxes"])

        followed = progress(predictor.follow(video.frames()), len(video.times), "frame")
        for index, (time, (frame, found)) in enumerate(zip(video.times, followed, strict=True)):
            write_mask(out / "masks" / f"{frame_name(stem, index)}.png", found.mask)
            add_frame(outlined(frame, found.mask, PREDICTION))
            pixels = np.count_nonzero(found.mask)
            boxes = [fire.box for fire in AlarmRule().alarms(found)]
            area = f"{pixels / found.mask.size:.6f}"
            rows.writerow([index, f"{time:.4f}", pixels, area, len(boxes), json.dumps(boxes)])
