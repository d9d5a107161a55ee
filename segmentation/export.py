"""`flamesynth export`: a dataset in another tool's format, or a run as ONNX."""

from collections.abc import Sequence
from pathlib import Path

from synth_backend.datasets.export import export_dataset
from synth_backend.errors import InputError, named, needs_extra
from synth_backend.progress import Progress, console_progress


def export(
    source: Path | str,
    format: str,
    out: Path | str,
    *,
    smoke: bool = False,
    fire_class: Sequence[str] = (),
    overwrite: bool = False,
    progress: Progress = console_progress,
) -> Path:
    """Write a dataset, or with the format `onnx` a run, to `out`; return what is written."""
    if format != "onnx":
        if (Path(source) / "weights.safetensors").exists():
            raise InputError(f"{source} is a run; export it with {named('format', 'onnx')}.")
        options = {"smoke": smoke, "overwrite": overwrite}
        return export_dataset(
            source, format, out, fire_class=fire_class, progress=progress, **options
        )
    if smoke or fire_class:
        raise InputError(
            f"{named('smoke', True)} and {named('fire_class')} are for datasets, "
            f"not for {named('format', 'onnx')}."
        )
    with needs_extra(named("format", "onnx"), "onnx"):
        from .to_onnx import export_onnx
    return export_onnx(Path(source), Path(out), overwrite)
