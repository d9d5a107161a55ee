"""Trains the named RUNS and scores them on real fire. Finished runs in OUT are only scored.

DATA holds backgrounds/, real-train/ and real-dev/{incidents,photos,no-fire}.
"""

from pathlib import Path
from typing import Any

import click
import numpy as np

from segmentation.predictor import Predictor
from segmentation.train import STREAM_CONFIG, train
from synth_backend.datasets.images import resized, resized_mask
from synth_backend.datasets.labelled import Dataset
from synth_backend.flames.layers import bounding_box

from .real import default_flames, print_row, real_fires, scored

# Each ablation switches one part of the synthesis off.
WITHOUT: dict[str, dict[str, Any]] = {
    "looks": {"fire": {"soft": 0, "overexposed": 0, "mottling": 0, "reddening": 0, "contrast": 1}},
    "smoke": {"smoke": {"plume": 0, "veil": 0}},
    "light": {"scene": {"night": 0, "glow": 0, "murk": 0, "wet": 0, "haze": 0}},
    "occlusion": {"scene": {"occlusion": 0, "charring": 0}},
    "decoys": {"decoys": dict.fromkeys(("hidden_fire", "lamps", "glare", "paint", "signs"), 0)},
    "camera": {
        "camera": {
            **dict.fromkeys(("crosstalk", "shoulder", "black_level", "bloom", "blur"), 0),
            **dict.fromkeys(("sharpening", "noise", "cctv", "compressed"), 0),
            **dict.fromkeys(("white_balance", "gamma", "white_level", "saturation"), 1),
        }
    },
}
RUNS = ("default", "add", "real", *(f"no-{part}" for part in WITHOUT))
SMALL_HEIGHTS = (8, 16, 32)  # pixels


def small_fire_recall(run: Path, datasets: list[Path]) -> list[float]:
    """For each height, the share of fires that a prediction touches once they are that high.

    The shrunken scene is centred on a canvas of its mean colour, of the size at which the network
    sees pictures, so that it is not enlarged again. Fires that are already lower are left out.
    """
    predictor = Predictor(run)
    view = predictor.about["architecture"]["view"]
    hits: dict[int, list[bool]] = {height: [] for height in SMALL_HEIGHTS}
    for example in (e for folder in datasets for e in Dataset.open(folder).examples.values()):
        image, label = example.read()
        mask = label.mask
        _, top, _, bottom = bounding_box(mask) or (0, 0, 0, 0)
        for height, found in hits.items():
            scale = height / max(bottom - top, 1)
            if scale > min(1, view / max(mask.shape)):
                continue
            size = (round(mask.shape[1] * scale), round(mask.shape[0] * scale))
            y, x = (view - size[1]) // 2, (view - size[0]) // 2
            window = np.s_[y : y + size[1], x : x + size[0]]
            canvas = np.full((view, view, 3), image[::8, ::8].mean(axis=(0, 1)), np.uint8)
            canvas[window] = resized(image, size)
            if (truth := resized_mask(mask, size)).any():
                found.append(bool((predictor(canvas)[window] & truth).any()))
    return [float(np.mean(found)) for found in hits.values()]


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.argument("runs", nargs=-1, type=click.Choice(RUNS))
@click.option("--seed", default=0, show_default=True)
@click.option("--steps", type=int, help="[default: 15 minutes]")
@click.option("--small", is_flag=True, help="Also measure recall on shrunken fires.")
def main(
    data: Path, out: Path, runs: tuple[str, ...], seed: int, steps: int | None, small: bool
) -> None:
    fires, flames = real_fires(data), default_flames(out)
    for name in runs:
        run = train(
            [data / "real-train"] if name == "real" else [],
            flames=None if name == "real" else flames,
            backgrounds=data / "backgrounds",
            blend="add" if name == "add" else "physical",
            config=STREAM_CONFIG.updated(WITHOUT.get(name.removeprefix("no-"), {})),
            out=out / f"{name}-{steps or 'recipe'}-{seed}",
            steps=steps,
            seed=seed,
        )
        report = scored(run, data)
        figures = [*(scores["iou"] for scores in report["datasets"].values()), report["iou"]]
        cells = [f"{figure:.3f}" for figure in figures] + [f"{report['false_alarms']:.1%}"]
        cells += [f"{recall:.2f}" for recall in small_fire_recall(run, fires)] if small else []
        print_row(run.name, *cells)


if __name__ == "__main__":
    main()
