"""`flamesynth predict`: flame masks and overlays for images or a video."""

import logging
from pathlib import Path

import numpy as np

from synth_backend.datasets.files import content_hash, file_hash
from synth_backend.datasets.images import (
    UndecodableError,
    named_images,
    read_image,
    resized,
    write_image,
    write_mask,
)
from synth_backend.datasets.output import OutputFormat, claimed
from synth_backend.datasets.sheets import PREDICTION, outlined
from synth_backend.datasets.videos import Video, is_video, video_writer
from synth_backend.progress import Progress, console_progress
from synth_backend.training.device import choose_device

from .model import load_segmenter, weights_path
from .regions import confident_regions

log = logging.getLogger(__name__)

PREDICTIONS = OutputFormat(
    "predictions.json",
    "flamesynth-predictions",
    1,
    r"(?:masks|overlays)/(?P<name>.+?)(?:/frame-\d{7})?\.(?:png|jpg|mp4)",
)


class Predictor:
    """A trained run, ready for pictures of any size."""

    def __init__(self, run: Path | str, device: str | None = None) -> None:
        self._model, self.about = load_segmenter(Path(run), choose_device(device))

    def __call__(self, image: np.ndarray, size: tuple[int, int] | None = None) -> np.ndarray:
        """The bool flame mask of (H, W, 3) uint8 sRGB, at its own size or at (width, height)."""
        logits = resized(self._model.look_at(image), size or (image.shape[1], image.shape[0]))
        return confident_regions(logits, float(self._model.sure))


def predict(
    run: Path | str,
    source: Path | str,
    out: Path | str,
    *,
    device: str | None = None,
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> Path:
    """Write masks/ and overlays/ for a folder, an image or a video into `out`, and return it."""
    source, out = Path(source), Path(out)
    predictor = Predictor(run, device)
    video = Video.open(source) if is_video(source) else None
    files = {source.stem: source} if video else named_images(source)
    inputs = content_hash(repr([(name, file_hash(path)) for name, path in files.items()]).encode())
    job = {"weights": file_hash(weights_path(Path(run))), "inputs": inputs}
    if source.is_file() and not video:
        read_image(source)  # on its own, a damaged image is an error and not one to skip
    with claimed(out, PREDICTIONS, job, overwrite=overwrite, inputs=[source], names=list(files)):
        if video:
            with video_writer(out / "overlays" / f"{source.stem}.mp4", video.frame_rate) as add:
                for index, frame in enumerate(progress(video.frames(), len(video.times), "frame")):
                    mask = predictor(frame)
                    write_mask(out / "masks" / source.stem / f"frame-{index:07d}.png", mask)
                    add(outlined(frame, mask, PREDICTION))
            return out
        pending = [name for name in files if not (out / "masks" / f"{name}.png").exists()]
        for name in progress(pending, len(pending), "image"):
            try:
                image = read_image(files[name])
            except UndecodableError as error:
                log.warning("Skipped: %s", error)
                continue
            mask = predictor(image)
            write_image(out / "overlays" / f"{name}.jpg", outlined(image, mask, PREDICTION))
            write_mask(out / "masks" / f"{name}.png", mask)
    return out
