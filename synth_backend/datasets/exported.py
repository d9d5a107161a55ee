"""What an export remembers of the dataset that it came from."""

from pathlib import Path

from ..provenance import RealFire
from .example import Example
from .output import OutputFormat

# The marker is hidden, so that tools which look for the one JSON file find the annotations.
EXPORT = OutputFormat(
    ".flamesynth.json",
    "flamesynth-export",
    1,
    r"data\.yaml|annotations/instances_(train|val|test)\.json|ImageSets/\w+/(train|val|trainval|test)\.txt"
    r"|(?:(?:images|labels)(?:/(?:train|val|test))??|JPEGImages|Annotations|Segmentation(?:Class|Object))"
    r"/(?P<name>[^/]+)\.(?:jpg|png|txt|xml)",
)


def as_exported(
    folder: Path, examples: dict[str, Example]
) -> tuple[dict[str, Example], RealFire, bool]:
    """What `export` noted, as long as nobody has added pictures of their own."""
    record = EXPORT.read(folder) if EXPORT.marks(folder) else {}
    ours = {example.image.stem for example in examples.values()} <= set(record.get("names", ()))
    found: RealFire = record.get("real_fire", "unknown")
    return examples, found if ours or found == "real" else "unknown", record.get("synthetic", False)
