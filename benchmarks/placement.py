"""OSPNet against random placement and a fixed prior. Finished work in OUT is kept.

DATA holds backgrounds/, real-train/ and real-dev/. PARTS are the tables to make.
"""

from collections.abc import Callable
from pathlib import Path

import click
import cv2
import numpy as np

from synth_backend.compose.config import PasteConfig
from synth_backend.compose.dice import Dice, Key
from synth_backend.compose.options import PasteOptions
from synth_backend.compose.placing import PlacementMap
from synth_backend.compose.recipe import Framing
from synth_backend.compose.stream import Stream
from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.datasets.images import read_image
from synth_backend.datasets.sheets import contact_sheet, heated
from synth_backend.datasets.splits import TRAIN, VALIDATION
from synth_backend.flames.library import read_library
from synth_backend.pairs.store import PairSet, StoredPair
from synth_backend.parallel import keep_freed_memory
from synth_backend.placement.placer import OspPlacer
from synth_backend.placement.train import train_placer
from synth_backend.resizing import resized, size_of
from synth_backend.storage.images import write_image
from synth_backend.storage.media import image_files

from .real import default_flames, print_row, real_pairs

TOP, HIT, APART, DRAWS = 5, 0.5, 0.4, 40  # proposals; IoU of a hit; most IoU between proposals
CONTROL = "The same, shown only the scars"
PLACES = (2, 5, 6, 7, 8, 9, 10, 12, 13, 16, 19, 21)  # of the CC0 set; the rest are close-ups
HEIGHTS, REAL_STEPS = (0.12, 0.85), 300

Stance = tuple[float, float, float]  # the base's x and y and the height, as shares of the picture


def overlap(a: Stance, b: Stance, shape: float) -> float:
    """Box IoU of two stances of a flame whose width is `shape` times its height, in shares."""
    boxes = np.array([(x - shape * h / 2, y - h, x + shape * h / 2, y) for x, y, h in (a, b)])
    shared = np.prod(np.maximum(boxes[:, 2:].min(0) - boxes[:, :2].max(0), 0))
    return float(shared / (np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).sum() - shared))


def truth(pair: StoredPair) -> tuple[Stance, float]:
    fires = pair.fires()
    x, y, width, height = np.divide(fires.fires[0].box, fires.size * 2)
    return (x + width / 2, y + height, height), width / height


def likeliest(placement_map: PlacementMap, shape: float) -> list[Stance]:
    """The boxes of the most confident cells, after non-maximum suppression."""
    kept, maps = [], placement_map.maps
    for cell in np.argsort(-maps[..., 0], axis=None):
        row, column = divmod(int(cell), maps.shape[1])
        y = (row + 0.5) / len(maps)
        stance = ((column + 0.5) / maps.shape[1], y, min(float(np.exp(maps[row, column, 1])), y))
        if all(overlap(stance, other, shape) <= APART for other in kept):
            kept.append(stance)
        if len(kept) == TOP:
            break
    return kept


def fixed_prior(pairs: list[StoredPair]) -> list[Stance]:
    """The five stances that together hit the most training fires, chosen greedily."""
    known = [truth(pair) for pair in pairs]
    hits = np.array([[overlap(a, b, shape) >= HIT for b, shape in known] for a, _ in known])
    chosen = []
    for _ in range(TOP):
        chosen.append(best := int(hits.sum(axis=1).argmax()))
        hits[:, hits[best]] = False
    return [known[index][0] for index in chosen]


def anywhere(dice: Dice) -> Stance:
    """As `--placement random` draws a flame of the usual size."""
    height = dice.log(HEIGHTS)
    return dice.even((0.03, 0.97)), dice.even((0.8 * height, max(1.03, 0.5 + 0.7 * height))), height


def scars_alone(data: Path, out: Path) -> Path:
    """Pairs with the test fires' scars on unrelated fire-free pictures: the only clue."""
    masks, negatives = (
        image_files(data / "real-dev/photos/masks"),
        image_files(data / "real-dev/no-fire"),
    )
    for path, other in zip(masks, negatives, strict=False):
        mask = read_image(path)
        write_image(out / "scars" / "masks" / f"{path.stem}.png", mask)
        write_image(
            out / "scars" / "images" / f"{path.stem}.jpg", resized(read_image(other), size_of(mask))
        )
    return real_pairs(out, out, "scars")


def on_real(data: Path, out: Path) -> None:
    learned, dice = real_pairs(data, out, "real-train"), Dice(0)
    prior = fixed_prior(PairSet.open([learned]).splits[TRAIN])

    def by(placer: OspPlacer) -> Callable[[StoredPair, float], list[Stance]]:
        def propose(pair: StoredPair, shape: float) -> list[Stance]:
            return likeliest(placer(pair.picture("scarred"), pair.fires().fires[0].pixels), shape)

        return propose

    real = by(OspPlacer(train_placer([learned], steps=REAL_STEPS, out=out / "placer-real")))
    test, control = real_pairs(data, out, "real-dev/photos"), scars_alone(data, out)
    methods = {
        "Random": (20, lambda pair, shape: [anywhere(dice) for _ in range(TOP)]),
        "Fixed prior, from real-train": (1, lambda pair, shape: prior),
        "OSPNet, shipped": (1, by(OspPlacer())),
        "OSPNet, trained on real pairs": (1, real),
        CONTROL: (1, real),
    }
    print_row("Top five", "Best box IoU", f"Hits at IoU {HIT}", "Hits at IoU 0.3")
    for name, (repeats, propose) in methods.items():
        best, splits = [], PairSet.open([control if name == CONTROL else test]).splits
        for pair in splits[TRAIN] + splits[VALIDATION]:
            fire, shape = truth(pair)
            best += [
                max(overlap(fire, s, shape) for s in propose(pair, shape)) for _ in range(repeats)
            ]
        print_row(
            name,
            float(np.mean(best)),
            *(f"{np.mean(np.array(best) >= at):.1%}" for at in (HIT, 0.3)),
        )


def sky_of(picture: np.ndarray) -> np.ndarray:
    """(H, W) bool by a rule that owes the placer nothing: smooth, light, and open to the top."""
    soft = cv2.GaussianBlur(picture, (0, 0), 1).astype(np.float32)
    rough = np.hypot(cv2.Sobel(soft, -1, 1, 0), cv2.Sobel(soft, -1, 0, 1)).max(axis=2) > 45
    airy = ~rough & (soft[..., 2] > 110) & (soft[..., 2] > soft[..., 1] - 8)
    return np.logical_and.accumulate(airy[2:], axis=0)[[0, 0, *range(len(airy) - 2)]]


def outdoors(data: Path, out: Path) -> None:
    """On pictures that show both sky and land: the share of bases in the sky, and the horizon."""
    found = []
    for path in (
        p for part in ("sky", "nature", "streets") for p in image_files(data / "backgrounds" / part)
    ):
        sky = sky_of(picture := resized(read_image(path, 256), (256, 256)))
        if 0.25 < sky.mean() < 0.75 and sky[:, 8:-8].any(axis=0).mean() > 0.8:
            found.append((picture, sky))
            write_image(out / "outdoors" / f"{len(found) - 1}.png", picture)
    write_image(
        out / "skies.jpg", contact_sheet([heated(*each)[::2, ::2] for each in found[:60]], 12)
    )
    clips, pictures = read_library(default_flames(out)), Backgrounds.scan(out / "outdoors")
    placer = OspPlacer()
    print_row(f"{len(found)} outdoor pictures", "Bases in the sky")
    for name, chosen in (("Random", None), ("OSPNet", placer)):
        always = PasteConfig().updated({"fire": {"negatives": 0}})
        stream, aloft = Stream.of(clips, pictures, PasteOptions(always, "cut", placer=chosen)), []
        for number, key in enumerate(pictures.ids):
            sky = found[int(Path(pictures.name(key)).stem)][1]
            for index in range(number * DRAWS, (number + 1) * DRAWS):
                (flame,) = stream.attempt(Key(0, index), TRAIN, key)[0].fires[0].flames
                aloft.append(flame.y < 1 and sky[int(flame.y * 256), int(flame.x * 256)])
        print_row(name, f"{np.mean(aloft):.1%}")

    flame, moves = np.ones((3, 2), bool), []
    for (
        picture,
        _,
    ) in found:  # the upper two thirds, and the lower: the horizon rises by half a view
        chances = [
            placer(part, flame).shown(Framing(), (256, 171)).chances(HEIGHTS)
            for part in (picture[:171], picture[85:])
        ]
        low, high = (np.average(np.linspace(0, 1, len(c)), weights=c.sum(axis=1)) for c in chances)
        moves.append(low - high)
    print(
        f"A higher horizon raises the mean base in {np.mean(np.array(moves) > 0):.0%} of them, "
        f"by {np.mean(moves):.2f} of the picture on average."
    )


def cc0_sheet(data: Path, out: Path) -> None:
    """For each background that shows a place: its heat map, then two draws."""
    pictures, placer = Backgrounds.scan(data / "backgrounds" / "cc0"), OspPlacer()
    config = PasteConfig().updated(
        {"fire": {"negatives": 0, "close_up": 0, "distant": 0, "height": (0.12, 0.5)}}
    )
    clips = tuple(clip for clip in read_library(default_flames(out)) if clip.wild)
    options = PasteOptions(config, size=(200, 200), keep_scene=True, placer=placer)
    stream = Stream.of(clips, pictures, options)
    tiles = []
    for number in PLACES:
        key = sorted(pictures.ids, key=pictures.name)[number]
        shown = placer(pictures.read(key), np.ones((3, 2), bool)).shown(Framing(), (200, 200))
        tiles.append(heated(stream.scene(key, Framing()).image, shown.chances((0.12, 0.5))))
        tiles += [stream.sample(2 * number + n, TRAIN, key)[1].image for n in range(2)]
    write_image(out / "cc0.jpg", contact_sheet(tiles, 9))


PARTS = {"real": on_real, "outdoors": outdoors, "sheet": cc0_sheet}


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
