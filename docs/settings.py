"""Writes settings.md from the settings' own declarations: `python docs/settings.py`."""

from dataclasses import asdict
from pathlib import Path

from synth_backend.compose.config import PasteConfig
from synth_backend.flames.presets import PRESETS
from synth_backend.flames.spec import FlameSpec
from synth_backend.refine.config import PRESETS as REFINERS
from synth_backend.refine.config import RefinerConfig
from synth_backend.settings import Settings

FLAME = """\
# Settings

Every kind of file is UTF-8 TOML. Give only what you want to change. An unknown name or a value
past its limits is an error. `python docs/settings.py` writes this page.

## A flame: `render --config`

```toml
preset = "campfire"   # optional; the default is "pool"
size = 1.2
wind = 1.5
```
"""
PASTE = """\
## Composites: `paste --config` and `train --config`

```toml
[scene]
night = 0.8

[fire]
height = [0.05, 0.2]
```

A pair is a range, and one number fixes it. Ranges marked "log" are drawn evenly in the logarithm.
`train` streams crops, so it starts from other values of `scene.zoom`, `scene.mirror` and the flame
heights; a run's `config.json` lists them.
"""


REFINER = """\
## A refiner: `train-refiner --config`

The defaults are the `slim` preset. `--preset paper` changes {}.
"""


def table(settings: Settings) -> str:
    rows = ["| Name | Default | Limits | Meaning |", "|---|---|---|---|"]
    for name, default, about in settings.described():
        limits = ", ".join(about.choices) or f"{about.low:.10g} to {about.high:.10g} {about.unit}"
        shown = list(default) if isinstance(default, tuple) else default
        if isinstance(default, bool):
            shown, limits = str(default).lower(), "true, false"
        rows.append(f"| `{name}` | {shown} | {limits.strip()} | {about.description} |")
    return "\n".join(rows) + "\n"


def page() -> str:
    columns = ("shape", "size", "intensity", "wind", "turbulence", "soot", "premixing")
    presets = [f"| Preset | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
    for name, spec in PRESETS.items():
        presets.append(f"| `{name}` | {' | '.join(str(getattr(spec, c)) for c in columns)} |")
    sections = (
        f"### `[{name}]`\n\n{table(part)}" for name, part in PasteConfig().sections().items()
    )
    slim, paper = (asdict(preset.config) for preset in REFINERS.values())
    changes = ", ".join(f"`{n} = {str(v).lower()}`" for n, v in paper.items() if v != slim[n])
    refiner = (REFINER.format(changes), table(RefinerConfig()))
    flame = (FLAME, table(FlameSpec()), "\n".join(presets) + "\n")
    return "\n".join([*flame, PASTE, *sections, *refiner])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
