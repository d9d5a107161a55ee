"""The functions that train and score segmenters."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from synth_backend import defaults

from .keywords import Classes, Config, Paths, chosen_placer, class_list, configured, path_list


def train(
    datasets: Paths = (),
    *,
    out: Path | str,
    flames: Path | str | None = None,
    backgrounds: Path | str | None = None,
    model: str | None = None,
    encoder: str | None = None,
    tune_encoder: bool | None = None,
    init: Path | str | None = None,
    mix: Sequence[float] = (),
    fire_class: Classes = (),
    crop: int | None = None,
    view: int | None = None,
    blend: str = defaults.BLEND,
    placement: str | None = None,
    placer: Path | str | None = None,
    negatives: float | None = None,
    config: Config = None,
    compile: bool = False,
    steps: int | None = None,
    minutes: float | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    seed: int = defaults.SEED,
    device: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Train a flame segmenter into the folder `out`, and return it. The same call again resumes.

    It learns from `datasets`, from new composites of `flames` on `backgrounds`, or from both. What
    is None suits the model and the device.
    """
    from segmentation import train as training

    return training.train(
        path_list(datasets),
        out=out,
        flames=flames,
        backgrounds=backgrounds,
        model=model,
        encoder=encoder,
        tune_encoder=tune_encoder,
        init=init,
        mix=mix,
        fire_class=class_list(fire_class),
        crop=crop,
        view=view,
        blend=blend,
        config=configured(training.STREAM_CONFIG, config, negatives),
        placer=chosen_placer(placement, placer),
        compile=compile,
        steps=steps,
        minutes=minutes,
        batch=batch,
        learning_rate=learning_rate,
        seed=seed,
        device=device,
        workers=workers,
        overwrite=overwrite,
    )


def evaluate(
    datasets: Paths = (),
    *,
    run: Path | str | None = None,
    predictions: Paths = (),
    no_fire: Path | str | None = None,
    split: str | None = None,
    fire_class: Classes = (),
    predicted_class: Classes = (),
    match_by: str | None = None,
    threshold: float = defaults.THRESHOLD,
    min_area: float = defaults.MIN_AREA,
    hold: int | None = None,
    detail: int | None = None,
    out: Path | str | None = None,
    device: str | None = None,
) -> dict[str, Any]:
    """The scores of a `run`, or of another tool's `predictions`, on labelled `datasets`.

    False alarms are counted on `no_fire`. The scores and overlays of the best and worst cases go to
    the folder `out`, which by default is `evaluation` in the run's folder.
    """
    from segmentation import evaluate as evaluation

    return evaluation.evaluate(
        path_list(datasets),
        run=run,
        predictions=path_list(predictions),
        no_fire=no_fire,
        split=split,
        fire_class=class_list(fire_class),
        predicted_class=class_list(predicted_class),
        match_by=match_by,
        threshold=threshold,
        min_area=min_area,
        hold=hold,
        detail=detail,
        out=out or evaluation_folder(run),
        device=device,
    )


def evaluation_folder(run: Path | str | None) -> Path | None:
    """Where a run's cases go by default. A weights file or a read-only run has no such place."""
    if run and Path(run).is_dir() and os.access(run, os.W_OK):
        return Path(run, "evaluation")
    return None


def demo(out: Path | str = defaults.DEMO_FOLDER) -> dict[str, Path]:
    """Render, paste, refine, train and predict on a small scale; return what to look at."""
    from cli.demo import run_demo

    return run_demo(Path(out))
