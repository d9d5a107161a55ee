"""Trains the named RUNS and scores them on real fire. Finished runs in OUT are only scored.

DATA holds backgrounds/, real-train/, real-dev/, videos/, and the peer's detections in peer/.
"""

from pathlib import Path
from typing import Any

import click

from segmentation.evaluate import evaluate
from segmentation.train import STREAM_CONFIG, train
from synth_backend.parallel import keep_freed_memory

from .real import default_flames, print_row, scored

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
RUNS = ("default", "add", "real", "peer", *(f"no-{part}" for part in WITHOUT))
PEER_THRESHOLD = 0.25  # Ultralytics' usual one
BOX_SETS = ("indoor", "web")
BOX_SCORES = (
    "found",
    "found_at_1_percent",
    "found_at_5_percent",
    "found_at_10_percent",
    "box_map50",
)


def box_scores(data: Path, **detector: Any) -> dict[str, Any]:
    """Fires found in the sets that have boxes, against false alarms on the look-alikes."""
    sets = [data / "real-dev" / name for name in BOX_SETS]
    report = evaluate(sets, no_fire=data / "real-dev" / "lookalikes", **detector)
    return {"lookalikes: false_alarms": report["false_alarms"]} | {
        f"{name}: {score}": scores[score]
        for name, scores in zip(BOX_SETS, report["datasets"].values(), strict=True)
        for score in BOX_SCORES
    }


def peer_scores(data: Path) -> dict[str, Any]:
    """Its class 0 is fire, and 1 is smoke."""
    rule: dict[str, Any] = {"threshold": PEER_THRESHOLD, "predicted_class": ["0"]}
    folders = [data / "peer" / name for name in (*BOX_SETS, "lookalikes")]
    ordinary = evaluate(
        no_fire=data / "real-dev" / "no-fire", predictions=data / "peer" / "no-fire", **rule
    )
    return {"no-fire: false_alarms": ordinary["false_alarms"]} | box_scores(
        data, predictions=folders, **rule
    )


def run_scores(data: Path, run: Path) -> dict[str, Any]:
    report = scored(run, data)
    neon = evaluate(run=run, no_fire=data / "videos" / "no-fire-neon-sign.mp4")
    return {
        **{f"{Path(name).name}: iou": each["iou"] for name, each in report["datasets"].items()},
        "mean iou": report["iou"],
        "no-fire: false_alarms": report["false_alarms"],
        **box_scores(data, run=run),
        **{f"neon sign: {n}": neon[n] for n in ("time_in_alarm", "false_alarms_per_hour")},
    }


def trained(data: Path, out: Path, name: str, seed: int, steps: int | None) -> Path:
    real = name == "real"
    stream: dict[str, Any] = {
        "blend": "add" if name == "add" else "physical",
        "config": STREAM_CONFIG.updated(WITHOUT.get(name.removeprefix("no-"), {})),
    }
    return train(
        [data / "real-train"] if real else [],
        backgrounds=data / "backgrounds",
        out=out / f"{name}-{steps or 'recipe'}-{seed}",
        steps=steps,
        seed=seed,
        # A frozen encoder suits synthetic pictures, but would hold real labels back.
        **({"tune_encoder": True} if real else {"flames": default_flames(out), **stream}),
    )


@click.command(help=__doc__)
@click.argument("data", type=Path)
@click.argument("out", type=Path)
@click.argument("runs", nargs=-1, type=click.Choice(RUNS))
@click.option("--seed", default=0, show_default=True)
@click.option("--steps", type=int, help="[default: 15 minutes]")
def main(data: Path, out: Path, runs: tuple[str, ...], seed: int, steps: int | None) -> None:
    keep_freed_memory()  # as the command line does
    columns = [
        peer_scores(data)
        if name == "peer"
        else run_scores(data, trained(data, out, name, seed, steps))
        for name in runs
    ]
    print_row("", *runs)
    for score in {score: None for column in columns for score in column}:
        print_row(score, *(column.get(score, "") for column in columns))


if __name__ == "__main__":
    main()
