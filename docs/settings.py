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

`--config` takes a TOML file, in UTF-8, that changes how [flames](#flames) are simulated, how
[samples](#samples) are made, or how a [refiner](#refiners) is trained. Give only the settings that
you want to change. An unknown name, or a value outside its limits, is an error.
`python docs/settings.py` writes this page from the code.

## Flames

```toml
preset = "campfire"   # optional; the default is "pool"
size = 1.2
wind = 1.5
```

Save this as `fire.toml`, and give it to `render --config` to simulate a fire of your own. The file
starts from a preset, and each other line changes one of these settings.
"""
PRESET_VALUES = "The presets have these values.\n"
PASTE = """\
## Samples

```toml
[scene]
night = 0.8

[fire]
height = [0.05, 0.2]
```

Give a file like this to `paste --config` or `train --config`, to make samples more like the scenes
that your detector will see. This one turns 80% of the pictures to night, and makes flames small.

Two numbers in brackets are a range, from which each sample takes a value at random. Give one number
instead to fix the value. In a range marked "log", each doubling is equally likely. A chance is from
0 for never to 1 for always.

The defaults below are those of `paste`. `train` makes crops and not whole pictures, so it has other
defaults for `zoom`, `mirror` and the flame's heights. A run's `config.json` lists them.
"""
SECTIONS = {
    "fire": "These set how many fires a picture has, how large they are, and how they look. One "
    "fire is made of one or more flames from the library.",
    "smoke": "Each flame has its own simulated smoke. These add more: a plume that rises behind "
    "the fire, and a veil that drifts in front of it. Optical depth says how thick smoke is; a "
    "depth of 1 lets about a third of the light through.",
    "scene": "These set which part of the background is shown, how it is lit, and what the fire "
    "does to it.",
    "decoys": "A decoy looks like fire but is not labelled. Decoys teach a detector not to raise "
    "false alarms.",
    "camera": "A simulated camera takes the finished picture, so that flame and background share "
    "the same faults.",
    "flames": "This section and the four after it hold finer ranges, which you will seldom need. "
    'A "spread" is the standard deviation of a normal distribution.\n\n'
    "These set where fires stand, how the flames of one fire are arranged, and how embers fly. "
    "Lengths are in heights of the fire's main flame, unless they say otherwise.",
    "plumes": "These shape the plumes and veils of `[smoke]`. A plume is a column of puffs.",
    "light": "These set the colours of night and of smoke, and how shiny wet ground is. Colours "
    "are temperatures in kelvin, and lower is redder.",
    "decoy_shapes": "These set the size, colour and brightness of the `[decoys]`. Sizes are "
    "fractions of the picture's height, and a light of 1 is white.",
    "occluders": "When `occlusion` in `[scene]` hides part of a fire, it uses scenery from the "
    "picture, the edge of a wall or roof, debris, a fence or a window. These set their shapes, and "
    "the look of charring. Lengths are in flame heights, and places are measured from the fire's "
    "base, to the right and upwards.",
}
REFINER = """\
## Refiners

```toml
width = 24
monce = 0
```

Give a file like this to `train-refiner --config`, to change the size of a
[refiner](realism.md#train-your-own-refiner-or-placer) or to leave out one of its parts.

The defaults below are the `slim` preset. `--preset paper` sets {}.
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
        f"### `[{name}]`\n\n{SECTIONS[name]}\n\n{table(part)}"
        for name, part in PasteConfig().sections().items()
    )
    slim, paper = (asdict(preset.config) for preset in REFINERS.values())
    changes = ", ".join(f"`{n} = {str(v).lower()}`" for n, v in paper.items() if v != slim[n])
    refiner = (REFINER.format(changes), table(RefinerConfig()))
    flame = (FLAME, table(FlameSpec()), PRESET_VALUES, "\n".join(presets) + "\n")
    return "\n".join([*flame, PASTE, *sections, *refiner])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
