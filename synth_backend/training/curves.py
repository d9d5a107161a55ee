"""A run's metrics log and its plot."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ..storage.files import atomic, write_json_lines

Row = dict[str, float]


def write_curves(run: Path, rows: Sequence[Row]) -> None:
    """Write metrics.jsonl, and curves.png with one panel per metric."""
    write_json_lines(run / "metrics.jsonl", rows)
    names = [n for n in {n: 0 for row in rows for n in row} if n not in ("step", "seconds")]
    columns = min(len(names), 4)
    lines = -(-len(names) // columns)
    figure = Figure(figsize=(3.2 * columns, 3 * lines), layout="tight")
    for number, name in enumerate(names, start=1):
        axes = figure.add_subplot(lines, columns, number)
        points = [(row["step"], row[name]) for row in rows if name in row]
        axes.plot(*zip(*points, strict=True), marker=".")
        axes.set(title=name.replace("_", " "), xlabel="step")
    with atomic(run / "curves.png") as partial:
        figure.savefig(partial, format="png")
