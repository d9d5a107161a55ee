"""The refiners against cut-paste, analytic light and pix2pix. Finished work in OUT is kept.

DATA holds backgrounds/, real-train/ and real-dev/. PARTS are the tables to make.
"""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import click
import numpy as np
import timm
import torch
from sklearn.linear_model import LogisticRegression

from segmentation.predict import Predictor
from segmentation.train import train
from synth_backend.colour import DECODING
from synth_backend.compose.camera import develop
from synth_backend.compose.light import coarse_size, firelight, lit
from synth_backend.compose.matching import is_dark
from synth_backend.compose.paste import paste
from synth_backend.compose.recipe import Camera, Lighting, Patch
from synth_backend.datasets.annotation import Annotation, Instance, grouped
from synth_backend.datasets.images import read_image
from synth_backend.datasets.sheets import contact_sheet
from synth_backend.datasets.splits import TRAIN, VALIDATION
from synth_backend.pairs.region import Region
from synth_backend.pairs.store import PairSet, StoredPair
from synth_backend.parallel import keep_freed_memory
from synth_backend.quality.distances import frechet_distance, kernel_distance
from synth_backend.quality.features import inception_features
from synth_backend.quality.specimens import measure
from synth_backend.refine.refine import refine
from synth_backend.refine.relighter import Relighter
from synth_backend.refine.train import train_refiner
from synth_backend.resizing import resized
from synth_backend.storage.images import write_image
from synth_backend.storage.media import image_files
from synth_backend.training.device import autocast, choose_device
from synth_backend.training.pretrained import IMAGENET_MEAN, IMAGENET_STD
from synth_backend.training.weights import read_tensors

from .perceptual import mean_lpips
from .pix2pix import trained_pix2pix
from .real import FEW_PAIRS, default_flames, print_row, real_pairs, rendered_pairs, scored

Method = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from a picture and its fire mask

ABLATIONS = {
    "whole": {},
    "local only": {"global_stage": False},
    "global only": {"local_stage": False},
    "no MoNCE": {"monce": 0},
    "no fire mask": {"fire_mask": False},
    "no fire-free samples": {"fire_free": 0},
}
ABLATION_STEPS, REAL_STEPS, CROP = 200, 600, 96


def analytic(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The compositor's light stage at its typical strength for a kept scene."""
    size, flame = coarse_size(image.shape[1::-1]), np.zeros((*mask.shape, 4), np.float32)
    flame[mask, :3] = DECODING[image[mask]]
    level, tall = float(np.median(flame[mask, 0])), grouped(mask)[0].box[3] * size[1] / len(mask)
    glow = firelight(
        [(Patch(np.s_[:, :], resized(flame, size), level), np.full(3, 1.9), tall)], size
    )
    lighting = Lighting(glow=0.87, murk=0.02) if is_dark(image) else Lighting(glow=0.14)
    nothing = np.zeros_like(flame)
    return develop(
        lit(image, nothing, nothing[:2, :2].copy(), glow, nothing.copy(), lighting), Camera()
    )


def results(method: Method, pairs: list[StoredPair]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for pair in pairs:
        mask = pair.fires().mask
        yield method(pair.picture("inputs"), mask), mask


def local_errors(method: Method, pairs: list[StoredPair]) -> tuple[float, float]:
    """L1 in 8-bit levels over the local masks, and LPIPS on the largest fire's local region."""
    errors, made, true = [], [], []
    for pair, (picture, mask) in zip(pairs, results(method, pairs), strict=True):
        target, region = pair.picture("targets"), Region.around(grouped(mask)[0].box)
        errors.append(np.abs(picture - target.astype(int))[pair.picture("local") > 0].mean())
        window = region.window(mask.shape[::-1])
        made.append(resized(picture[window], (CROP, CROP)))
        true.append(resized(target[window], (CROP, CROP)))
    return float(np.mean(errors)), mean_lpips(made, true)


def sheet(methods: dict[str, Method], pairs: list[StoredPair], path: Path) -> None:
    """A row a pair: each method, and last the truth."""
    columns = [[picture for picture, _ in results(method, pairs)] for method in methods.values()]
    columns.append([pair.picture("targets") for pair in pairs])
    tiles = [resized(tile, (192, 192)) for row in zip(*columns, strict=True) for tile in row]
    write_image(path, contact_sheet(tiles, len(columns)))


def usual_methods() -> dict[str, Method]:
    shipped = {f"{name.upper()}-GAN": Relighter(name, device="cpu") for name in ("fgl", "lgc")}
    return {"Cut-paste": lambda image, mask: image, "Analytic light": analytic, **shipped}


def on_rendered(data: Path, out: Path) -> None:
    folder = rendered_pairs(data, out)
    minutes = round(read_tensors(Relighter("fgl").weights)[1]["seconds"] / 60)
    methods = {**usual_methods(), "pix2pix": trained_pix2pix(folder, out / "pix2pix", minutes)}
    held = unseen_scenes(data, out)
    errors = {name: local_errors(method, held) for name, method in methods.items()}
    print_row("Rendered", "L1", "Over cut-paste", "LPIPS", "Over cut-paste")
    for name, (l1, distance) in errors.items():
        print_row(
            name,
            f"{l1:.2f}",
            f"{l1 / errors['Cut-paste'][0]:.2f}",
            distance,
            f"{distance / errors['Cut-paste'][1]:.2f}",
        )
    sheet(methods, held[3::19], out / "rendered.jpg")


def unseen_scenes(data: Path, out: Path) -> list[StoredPair]:
    """Scenes of another seed, on which nothing was trained or chosen."""
    splits = PairSet.open([rendered_pairs(data, out, 120, seed=1)]).splits
    return splits[TRAIN] + splits[VALIDATION]


def ablations(data: Path, out: Path) -> None:
    folder, held = rendered_pairs(data, out, FEW_PAIRS), unseen_scenes(data, out)
    negatives = [
        resized(read_image(p), (256, 256)) for p in image_files(data / "backgrounds" / "cc0")
    ]
    print_row("FGL-GAN", "L1", "LPIPS", "Change to fire-free pictures")
    for name, settings in ABLATIONS.items():
        run = train_refiner(
            [folder], method="fgl", settings=settings, steps=ABLATION_STEPS, out=out / f"fgl {name}"
        )
        relighter = Relighter(weights=run, device="cpu")
        # `refine` never runs a generator on a picture with no fire; this shows what one would do.
        nothing = Annotation((256, 256), [Instance((96, 96, 64, 64), np.zeros((64, 64), bool))])
        lights = relighter.lights([relighter.prepare(picture, nothing) for picture in negatives])
        change = [
            np.abs(light.on(p, nothing.mask) - p.astype(int)).mean()
            for light, p in zip(lights, negatives, strict=True)
        ]
        l1, distance = local_errors(relighter, held)
        print_row(name, f"{l1:.2f}", distance, f"{np.mean(change):.2f}")


@cache
def _resnet() -> torch.nn.Module:
    return timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()


def resnet_features(pictures: list[np.ndarray]) -> np.ndarray:
    pixels = (
        np.stack([resized(p, (160, 160)) for p in pictures]) - np.float32(IMAGENET_MEAN)
    ) / np.float32(IMAGENET_STD)
    with torch.no_grad(), autocast(choose_device("cpu")):
        batches = torch.from_numpy(pixels).permute(0, 3, 1, 2).split(16)
        return torch.cat([_resnet()(batch).float() for batch in batches]).numpy()


def on_real(data: Path, out: Path) -> None:
    """The test pairs are real-dev's photographs. KID's reference is real-train's."""
    learned, test = (
        real_pairs(data, out, "real-train"),
        PairSet.open([real_pairs(data, out, "real-dev/photos")]),
    )
    held, methods = test.splits[TRAIN] + test.splits[VALIDATION], usual_methods()
    for name in ("fgl", "lgc"):
        run = train_refiner([learned], method=name, steps=REAL_STEPS, out=out / f"{name}-real")
        methods[f"{name.upper()}-GAN, trained on real pairs"] = Relighter(weights=run, device="cpu")
    sheet(methods, held[::25], out / "real.jpg")

    known = PairSet.open([learned]).splits[TRAIN]
    photographs = [(pair.picture("targets"), pair.fires().mask) for pair in known]
    reference = inception_features([measure(*each).crop for each in photographs[:300]], "cpu")
    fires = [picture for picture, _ in photographs]
    negatives = [read_image(path, 160) for path in image_files(data / "backgrounds")[::5]]
    classifier = LogisticRegression(max_iter=1000)
    classifier.fit(resnet_features(fires + negatives), [1] * len(fires) + [0] * len(negatives))
    detector = Predictor(real_detector(data, out), "cpu")

    print_row(
        "Real", "FID", "KID x 1000, 95% interval", "LPIPS", "ResNet accuracy", "Detector confidence"
    )
    truths = [(pair.picture("targets"), pair.fires().mask) for pair in held]
    for name, method in {**methods, "The photographs": None}.items():
        made = list(results(method, held)) if method else truths
        features = inception_features([measure(*each).crop for each in made], "cpu")
        kid, error = kernel_distance(features, reference, np.random.default_rng(0))
        found = ((detector.find(picture).fires, mask) for picture, mask in made)
        chances = [
            max((f.score for f in each if mask[f.window].any()), default=0) for each, mask in found
        ]
        print_row(
            name,
            f"{frechet_distance(features, reference):.1f}",
            f"{1000 * kid:.1f} ± {1960 * error:.1f}",
            local_errors(method, held)[1] if method else 0.0,
            float(classifier.predict(resnet_features([picture for picture, _ in made])).mean()),
            float(np.mean(chances)),
        )


def real_detector(data: Path, out: Path) -> Path:
    small = {"encoder": "mobilenetv3_large_100.ra_in1k", "tune_encoder": True, "view": 256}
    return train(
        [data / "real-train"], model="maskrcnn", steps=300, out=out / "real-detector", **small
    )


def effect(data: Path, out: Path) -> None:
    plain = paste(
        default_flames(out), data / "backgrounds", out / "pasted", count=1500, size=(320, 240)
    )
    print_row("U-Net, 200 steps on 1,500 samples", "IoU", "False alarms")
    for method in (None, "fgl", "lgc"):
        dataset = refine(plain, out / f"pasted-{method}", method=method) if method else plain
        report = scored(train([dataset], steps=200, out=out / f"unet-on-{dataset.name}"), data)
        print_row(method or "analytic", report["iou"], f"{report['false_alarms']:.1%}")


PARTS = {"rendered": on_rendered, "real": on_real, "ablations": ablations, "effect": effect}


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS]))
def main(data: Path, out: Path, parts: tuple[str, ...]) -> None:
    keep_freed_memory()  # as the command line does
    for part in parts or PARTS:
        PARTS[part](data, out)


if __name__ == "__main__":
    main()
