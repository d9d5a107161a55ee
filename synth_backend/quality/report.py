"""`flamesynth inspect`: one self-contained HTML page about a library or a dataset."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader

from ..datasets.classes import shared
from ..defaults import REPORT_SAMPLES, SEED
from ..errors import InputError, named, require_range
from ..limits import MAX_SEED
from ..resizing import resized
from ..storage.images import encode_image
from ..storage.sealed import SEAL, require_replaceable, write_sealed
from . import plots
from .distances import frechet_distance, kernel_distance
from .specimens import CROP, Collection, Flame, Screening

_SIGNATURE = b'<meta name="generator" content="flamesynth">'
_SHOWN, _QUESTIONS, _FEWEST_FLAMES, _MOST_SAMPLES = 48, 20, 4, 3000
_LEGIBLE = 96  # pixels: a smaller crop says too little for anyone to judge


def write_report(
    source: Path | str,
    out: Path | str,
    *,
    real: Path | str | None = None,
    screening: Screening | None = None,
    fire_class: Sequence[str] = (),
    samples: int = REPORT_SAMPLES,
    seed: int = SEED,
    device: str | None = None,
) -> Path:
    """Write the report on up to `samples` pictures to the file `out`, and return it.

    `real` is a dataset of real fire; it adds FID, KID, a t-SNE plot and a blind quiz. `screening`
    comes from `segmentation.screening.screen_backgrounds`. An earlier report is replaced, unless
    it has been edited.
    """
    out = Path(out)
    require_range(named("samples"), samples, 1, _MOST_SAMPLES)
    require_range(named("seed"), seed, 0, MAX_SEED)
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise InputError(f"{named('out')} is {out}; give a file name that ends in .html.")
    require_replaceable(out, _SIGNATURE)
    if device not in (None, "cpu") and not (real or screening):
        raise InputError(
            f"{named('device')} goes with {named('real')} or {named('run')}; "
            "without them no network is run."
        )
    rng = np.random.default_rng(seed)
    with shared(fire_class) as chosen:
        if screening and screening.pictures_only:
            ours = Collection(Path(source).resolve().name, screening.examined, "none", ())
        else:
            ours = Collection.sample(Path(source), samples, rng, chosen)
        theirs = Collection.sample(Path(real), samples, rng, chosen) if real else None
    sets = {"inspected": ours.flames} | ({"real": theirs.flames} if theirs else {})
    if theirs and min(map(len, sets.values())) < _FEWEST_FLAMES:
        raise InputError(
            f"{named('real')} needs at least {_FEWEST_FLAMES} images with fire in each set."
        )

    pages = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    pages.filters["png"] = lambda data: "data:image/png;base64," + b64encode(data).decode()
    pages.filters["jpeg"] = lambda image: (
        "data:image/jpeg;base64," + b64encode(encode_image(image, ".jpg", 85)).decode()
    )
    page = pages.get_template("report.html").render(
        seal=SEAL,
        ours=ours,
        theirs=theirs,
        screening=screening,
        shown=_SHOWN,
        histograms=plots.histograms(sets) if ours.flames else None,
        **(_comparison(sets, rng, seed, device) if theirs else {}),
    )
    write_sealed(out, page.encode(errors="replace"), _SIGNATURE)
    return out


def _comparison(
    sets: dict[str, list[Flame]], rng: np.random.Generator, seed: int, device: str | None
) -> dict[str, Any]:
    from .features import inception_features  # torch is slow to import, and only this needs it

    ours, real = sets.values()
    both = inception_features([flame.crop for flame in ours + real], device)
    a, b = both[: len(ours)], both[len(ours) :]
    return {
        "fid": frechet_distance(a, b),
        "kid": kernel_distance(a, b, rng),
        "tsne": plots.tsne(dict(zip(sets, (a, b), strict=True)), seed),
        "quiz": _quiz(ours, real, rng),
    }


def _quiz(ours: Sequence[Flame], real: Sequence[Flame], rng: np.random.Generator) -> list[Any]:
    """Pairs in random order. Both get the coarser one's resolution, so sharpness tells nothing."""
    legible = (
        [flame for flame in flames if flame.side >= _LEGIBLE] or flames for flames in (ours, real)
    )
    questions = []
    for pair in list(zip(*legible, strict=False))[:_QUESTIONS]:
        side = min(CROP, *(flame.side for flame in pair))
        crops = [resized(resized(flame.crop, (side, side)), (CROP, CROP)) for flame in pair]
        swapped = int(rng.integers(2))
        questions.append({"pictures": crops[::-1] if swapped else crops, "ours": swapped})
    return questions
