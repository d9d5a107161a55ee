"""The report's charts, as PNG bytes."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from .specimens import Flame

_COLOURS = ("#e8710a", "#1a73e8")


def histograms(sets: Mapping[str, Sequence[Flame]]) -> bytes:
    """Size, intensity and hue of each named set's flames."""
    figure = Figure(figsize=(12, 3.2), layout="tight")
    hues = [flame.hue for flames in sets.values() for flame in flames]
    panels = {
        "size": ("Flame area over image area (Eq. 5)", np.geomspace(1e-5, 1, 31)),
        "intensity": ("Mean grey level (Eq. 6)", np.linspace(0, 255, 31)),
        "hue": ("Mean hue in degrees (Eq. 7)", np.linspace(min(-10, *hues), max(70, *hues), 41)),
    }
    for axes, (field, (label, bins)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for (name, flames), colour in zip(sets.items(), _COLOURS, strict=False):
            values = np.clip([getattr(flame, field) for flame in flames], bins[0], bins[-1])
            shares = np.full(len(values), 1 / len(values))
            axes.hist(values, bins.tolist(), weights=shares, alpha=0.55, color=colour, label=name)
        axes.set(
            xlabel=label, ylabel="share of images", xscale="log" if field == "size" else "linear"
        )
    figure.axes[0].legend()
    return _png(figure)


def tsne(sets: Mapping[str, np.ndarray], seed: int) -> bytes:
    """Each named set's (N, D) features, embedded together in the plane."""
    from sklearn.manifold import TSNE

    features = np.concatenate(list(sets.values()))
    points = TSNE(perplexity=min(30, (len(features) - 1) / 3), random_state=seed).fit_transform(
        features
    )
    figure = Figure(figsize=(6, 5), layout="tight")
    axes = figure.subplots()
    parts = np.split(points, np.cumsum([len(each) for each in sets.values()]))
    for name, part, colour in zip(sets, parts, _COLOURS, strict=False):
        axes.scatter(part[:, 0], part[:, 1], s=14, alpha=0.7, color=colour, label=name)
    axes.set(xticks=[], yticks=[])
    axes.legend()
    return _png(figure)


def _png(figure: Figure) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=100)
    return stream.getvalue()
