"""The plain torch loops that `train`, `predict` and `refine` are timed against.

They write the same files as the commands do.
"""

import json
import shutil
from contextlib import nullcontext
from itertools import cycle, islice
from pathlib import Path
from unittest import mock

import torch

from segmentation.model import load_segmenter
from segmentation.regions import confident_regions
from segmentation.train import train
from synth_backend.datasets.annotation import Annotation
from synth_backend.datasets.manifest import manifest_rows
from synth_backend.datasets.record import DatasetRecord
from synth_backend.datasets.sheets import PREDICTION, outlined
from synth_backend.refine.relighter import Relighter
from synth_backend.refine.subjects import Rebuilder, of_recipe
from synth_backend.resizing import resized, size_of
from synth_backend.storage.images import write_image, write_mask
from synth_backend.storage.videos import Video, video_writer
from synth_backend.training import harness
from synth_backend.training.device import choose_device


def training_steps(in_memory: bool, **job: object) -> float:
    """Seconds a step in the later half of a streamed run, or of the same run on held batches."""
    stream = harness.batches

    def held(*arguments):
        yield from cycle(list(islice(stream(*arguments), 4)))

    with mock.patch.object(harness, "batches", held) if in_memory else nullcontext():
        run = train(**job)
    rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    middle = rows[len(rows) // 2 - 1]
    return (rows[-1]["seconds"] - middle["seconds"]) / (rows[-1]["step"] - middle["step"])


def predict_video(run: Path, source: Path, out: Path, device: str) -> None:
    """A frame at a time, in float32."""
    (model, _), video = load_segmenter(run, choose_device(device)), Video.open(source)
    model.to(memory_format=torch.contiguous_format)
    with torch.no_grad(), video_writer(out / "overlay.mp4", video.frame_rate) as add_frame:
        for index, frame in enumerate(video.frames()):
            (prediction,) = model(torch.tensor(model.shown(frame), device=device)[None])
            logits = resized(prediction.logits.cpu().numpy(), size_of(frame))
            mask = confident_regions(logits, float(model.logit_threshold))
            write_mask(out / f"{index}.png", mask)
            add_frame(outlined(frame, mask, PREDICTION))


def refine_dataset(dataset: Path, out: Path, device: str) -> None:
    """A sample at a time, in float32."""
    relighter, rebuilder = (
        Relighter(device=device),
        Rebuilder.of(DatasetRecord.read(dataset), {}),
    )
    shutil.copytree(dataset, out)
    with mock.patch("synth_backend.refine.relighter.autocast", nullcontext):
        for row in manifest_rows(dataset):
            if row["boxes"]:
                subject = of_recipe(*rebuilder.still(row))
                fires = Annotation.of_numbers(subject.unlit.instances)
                (light,) = relighter.lights([relighter.prepare(subject.unlit.image, fires)])
                write_image(out / "images" / f"{row['id']}.jpg", subject.under(light).image)
