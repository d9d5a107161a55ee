"""SynFAGnet's augmentation study: Mask R-CNN on a few real photographs, alone and with each kind
of synthetic data, scored on real-dev alone. Finished work in OUT is kept.

DATA holds backgrounds/, real-train/ and real-dev/. CASES are the rows to make.
"""

import shutil
from pathlib import Path

import click

from segmentation.train import train
from synth_backend.compose.paste import paste
from synth_backend.parallel import keep_freed_memory
from synth_backend.placement.placer import OspPlacer
from synth_backend.refine.refine import refine
from synth_backend.refine.train import train_refiner

from .real import FEW_PAIRS, default_flames, print_row, rendered_pairs, scored

EVERY, SYNTHETIC, STEPS, LOCAL_STEPS = 20, 600, 300, 600  # one photograph in EVERY is used
SMALL = {"encoder": "mobilenetv3_large_100.ra_in1k", "tune_encoder": True, "crop": 160, "view": 256}
# The blend, whether OSPNet places the flame, and the refiner.
CASES = {
    "real": None,
    "placed": ("cut", True, None),
    "random-lgc": ("cut", False, "lgc"),
    "placed-local": ("cut", True, "local"),
    "synfagnet": ("cut", True, "lgc"),
    "default": ("physical", False, None),
}


def few_real(data: Path, out: Path) -> Path:
    for part in ("images", "masks"):
        (out / "few-real" / part).mkdir(parents=True, exist_ok=True)
        for path in sorted((data / "real-train" / part).iterdir())[::EVERY]:
            shutil.copyfile(path, out / "few-real" / part / path.name)
    return out / "few-real"


def synthetic(data: Path, out: Path, blend: str, placed: bool, refiner: str | None) -> Path:
    folder = out / f"{blend}-{'placed' if placed else 'random'}"
    job = {"count": SYNTHETIC, "size": (256, 192), "blend": blend}
    paste(
        default_flames(out),
        data / "backgrounds",
        folder,
        placer=OspPlacer() if placed else None,
        **job,
    )
    if refiner is None:
        return folder
    weights = None
    if refiner == "local":
        pairs, settings = [rendered_pairs(data, out, FEW_PAIRS)], {"global_stage": False}
        weights = train_refiner(
            pairs, method="lgc", settings=settings, steps=LOCAL_STEPS, out=out / "lgc-local"
        )
    return refine(folder, out / f"{folder.name}-{refiner}", method="lgc", weights=weights)


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.argument("cases", nargs=-1, type=click.Choice([*CASES]))
def main(data: Path, out: Path, cases: tuple[str, ...]) -> None:
    keep_freed_memory()  # as the command line does
    print_row("Trained on", "Box mAP@0.5", "Gain", "Mask mAP@0.5", "Gain")
    alone = None
    for name in cases or CASES:
        added = [synthetic(data, out, *CASES[name])] if CASES[name] else []
        sets = [few_real(data, out), *added]
        run = train(
            sets,
            mix=[1] * len(sets),
            model="maskrcnn",
            steps=STEPS,
            out=out / f"with-{name}",
            **SMALL,
        )
        report = scored(run, data, alarms=False)
        alone = report if name == "real" else alone
        gains = {
            k: f"{report[k] / alone[k] - 1:+.0%}" if alone else ""
            for k in ("box_map50", "mask_map50")
        }
        print_row(name, *(cell for key, gain in gains.items() for cell in (report[key], gain)))
    print("The paper gains 32% in box and 33% in mask mAP, on a test set that is half synthetic.")


if __name__ == "__main__":
    main()
