"""`flamesynth predict`: flame masks and overlays for images or a video."""

import csv
import json
from pathlib import Path

import numpy as np

from synth_backend.datasets.files import atomic, file_hash, files_hash
from synth_backend.datasets.images import (
    decodable,
    named_images,
    read_image,
    write_image,
    write_mask,
)
from synth_backend.datasets.output import OutputFormat, claimed
from synth_backend.datasets.sheets import PREDICTION, outlined
from synth_backend.datasets.videos import Video, frame_name, is_video, video_writer
from synth_backend.parallel import ahead, behind
from synth_backend.progress import Progress, console_progress
from synth_backend.training.weights import weights_path

from .metrics import CONFIDENT
from .predictor import Predictor

PREDICTIONS = OutputFormat(
    "predictions.json",
    "flamesynth-predictions",
    1,
    r"(?:masks|overlays|tables)/(?P<name>.+?)(?:/frame-\d{7})?\.(?:png|jpg|mp4|csv)",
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

    A video also gets a table. `detail` is the longer side of the closest look for small flames.
    """
    source, out = Path(source), Path(out)
    predictor = Predictor(run, device, detail)
    video = Video.open(source) if is_video(source) else None
    files = {source.stem: source} if video else named_images(source)
    job = {
        "weights": file_hash(weights_path(Path(run), "train")),
        "inputs": files_hash(files),
        "detail": detail,
    }
    if source.is_file() and not video:
        read_image(source)  # on its own, a damaged image is an error and not one to skip
    with claimed(
        out, PREDICTIONS, job, overwrite=overwrite, inputs=[source], names=list(files)
    ) as folder:
        if video:
            _predict_video(predictor, video, folder, progress)
            return out
        pending = {
            n: path for n, path in files.items() if not (folder / "masks" / f"{n}.png").exists()
        }

        def write(name: str, image: np.ndarray, mask: np.ndarray) -> None:
            write_image(folder / "overlays" / f"{name}.jpg", outlined(image, mask, PREDICTION))
            write_mask(folder / "masks" / f"{name}.png", mask)

        with behind(write, 1) as write_later:
            for name, image in progress(
                ahead(decodable(pending, len(files)), 1), len(pending), "image"
            ):
                write_later(name, image, predictor(image))
    return out


def _predict_video(predictor: Predictor, video: Video, out: Path, progress: Progress) -> None:
    stem = video.path.stem
    table = out / "tables" / f"{stem}.csv"
    if table.exists():  # it is the last file to be finished
        return
    with (
        atomic(table) as partial,
        partial.open("w", newline="") as file,
        video_writer(out / "overlays" / f"{stem}.mp4", video.frame_rate) as add_frame,
    ):
        rows = csv.writer(file)
        rows.writerow(["frame", "time", "flame_pixels", "flame_area", "fires", "boxes"])

        seen = progress(predictor.follow(video.frames()), len(video.times), "frame")
        for index, (time, (frame, found)) in enumerate(zip(video.times, seen, strict=False)):
            write_mask(out / "masks" / f"{frame_name(stem, index)}.png", found.mask)
            add_frame(outlined(frame, found.mask, PREDICTION))
            pixels = np.count_nonzero(found.mask)
            boxes = [fire.box for fire in found.fires if fire.score >= CONFIDENT]
            area = f"{pixels / found.mask.size:.6f}"
            rows.writerow([index, f"{time:.4f}", pixels, area, len(boxes), json.dumps(boxes)])
