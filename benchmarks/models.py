"""Table 1 of the random background pasting paper: four models, each on three kinds of data.

DATA holds backgrounds/ and real-dev/. Finished runs in OUT are not repeated.
"""

from pathlib import Path

import click
import numpy as np

from segmentation.train import train
from synth_backend.defaults import MODELS
from synth_backend.parallel import keep_freed_memory
from synth_backend.storage.images import write_image

from .real import default_flames, print_row, scored

BLENDS = {"solid": "cut", "add": "add", "default": "physical"}
STEPS = {"unet": 200, "fcn": 200, "deeplabv3": 200, "maskrcnn": 600}
LONG = 1600  # steps
# mPA and mIoU as printed, on solid backgrounds and then on real ones.
PAPER = {
    "fcn": ((0.531, 0.169), (0.573, 0.425)),
    "unet": ((0.586, 0.249), (0.552, 0.464)),
    "deeplabv3": ((0.506, 0.098), (0.506, 0.098)),
    "maskrcnn": ((0.729, 0.459), (0.783, 0.515)),
}


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.option("--model", "models", multiple=True, type=click.Choice(MODELS), default=MODELS)
@click.option("--on", "kinds", multiple=True, type=click.Choice([*BLENDS]), default=[*BLENDS])
@click.option("--long/--no-long", default=True, help="Also train Mask R-CNN for longer.")
def main(
    data: Path, out: Path, models: tuple[str, ...], kinds: tuple[str, ...], long: bool
) -> None:
    keep_freed_memory()  # as the command line does
    flames = default_flames(out)
    for level in (0, 255):
        write_image(out / "solid" / f"{level}.png", np.full((256, 256, 3), level, np.uint8))
    print_row(
        "Model",
        "Data",
        "Steps",
        "mPA",
        "IoU",
        "False alarms",
        "Mask mAP@0.5",
        "Paper mPA",
        "Paper IoU",
    )
    rows = [(model, kind, STEPS[model]) for model in models for kind in kinds]
    if long:
        rows.append(("maskrcnn", "default", LONG))
    for model, kind, steps in rows:
        run = out / f"{model}-{kind}{'-long' * (steps == LONG)}"
        if not (run / "evaluation").exists():
            places = out / "solid" if kind == "solid" else data / "backgrounds"
            job = {"flames": flames, "backgrounds": places, "blend": BLENDS[kind]}
            train(**job, model=model, steps=steps, device="cpu", out=run)
        ours = scored(run, data)
        figures = [ours["class_mean_accuracy"], ours["iou"], f"{ours['false_alarms']:.1%}"]
        paper = ("", "") if kind == "default" else PAPER[model][kind == "add"]
        print_row(model, kind, steps, *figures, ours["mask_map50"], *paper)
    print(
        "The test sets differ: the paper's 832 images are not public. Ours count a miss as 0; its "
        "Mask R-CNN figures leave out 16 and 149 images in which nothing was found."
    )


if __name__ == "__main__":
    main()
