"""The finer ranges of `PasteConfig`. A job records only those that differ from their defaults.

"Spread" is the standard deviation of a normal distribution.
"""

from dataclasses import dataclass

from ..settings import Range, Settings, setting

_KELVIN = (1000, 40_000, "K")
_SHARE = (0.0001, 10)
_OFFSET = (-5, 5)


@dataclass(frozen=True)
class FlamesConfig(Settings):
    """Lengths are in heights of the fire's main flame, unless they say otherwise."""

    base_column: Range = setting(
        (0.03, 0.97), "Where a fire's base may be, as a fraction of the picture's width"
    )
    lowest_base: float = setting(
        1.03, "How far down a base may be, as a fraction of the picture's height", 0, 2
    )
    headroom: float = setting(0.8, "Least share of a flame that is below the picture's top")
    further_height: Range = setting(
        (0.25, 1.0), "Height of each further fire, relative to the first (log)", *_SHARE
    )
    tame_height: Range = setting(
        (0.05, 0.6),
        "Greatest height of a candle or burner, as a fraction of the picture's (log)",
        *_SHARE,
    )
    fire_gain: Range = setting(
        (0.8, 1.25), "Factor on the brightness of each fire in a picture (log)", *_SHARE
    )
    flame_across: Range = setting(
        (-0.4, 0.4), "How far a further flame stands to the right of the main one", *_OFFSET
    )
    flame_down: Range = setting((-0.3, 0.08), "How far it stands below the main one", *_OFFSET)
    flame_height: Range = setting((0.3, 0.9), "Height of a further flame (log)", *_SHARE)
    flame_lean: float = setting(6.0, "Spread of a further flame's lean", 0, 15, "degrees")
    ember_count: Range = setting((5.0, 80.0), "Embers in a fire that throws them (log)", 1, 1000)
    ember_flight: float = setting(1.6, "How high embers rise", 0.1, 10)
    ember_spread: float = setting(1.0, "Spread of the embers to the sides", 0, 10)
    ember_streak: Range = setting((0.003, 0.04), "Length of an ember's streak (log)", *_SHARE)
    ember_slant: float = setting(0.6, "Spread of a streak's slope", 0, 10)
    ember_light: Range = setting((30.0, 255.0), "Brightness of an ember, out of 255 (log)", 1, 255)


@dataclass(frozen=True)
class PlumesConfig(Settings):
    drift: float = setting(0.35, "Spread of a plume's slope in the wind", 0, 3)
    plume_height: Range = setting(
        (0.9, 1.5), "Height of a plume's first puff, in flame heights", *_SHARE
    )
    plume_stretch: Range = setting((1.0, 1.8), "Factor on a puff's width (log)", 0.2, 5)
    veil_offset: float = setting(0.25, "Spread of a veil's place, in flame heights", 0, 5)


@dataclass(frozen=True)
class LightConfig(Settings):
    night_colour: Range = setting(
        (2600.0, 14000.0), "Colour of night light, from sodium lamps to dusk (log)", *_KELVIN
    )
    smoke_colour: Range = setting(
        (4800.0, 8500.0), "Colour of smoke, from brown to blue (log)", *_KELVIN
    )
    gloss: Range = setting((0.02, 0.2), "Share of a flame that wet ground mirrors (log)", 0.0001, 1)


@dataclass(frozen=True)
class DecoyShapesConfig(Settings):
    """Sizes are over the picture's height, and 1 is the light of white."""

    another_paint: float = setting(0.5, "Chance of each further painted object, up to four")
    paint_size: Range = setting((0.04, 0.5), "Size of a painted object (log)", *_SHARE)
    paint_shade: Range = setting((0.65, 1.1), "Factor on a painted object's brightness", *_SHARE)
    paint_follows: float = setting(0.7, "Chance that the paint follows the picture's own edges")
    another_lamp: float = setting(0.6, "Chance of each further lamp, up to six")
    lamp_size: Range = setting((0.006, 0.06), "Size of a lamp (log)", *_SHARE)
    lamp_light: Range = setting((1.0, 30.0), "Brightness of a lamp (log)", 0.01, 1000)
    lamp_halo: Range = setting(
        (0.01, 0.2), "Brightness of a lamp's halo, relative to the lamp (log)", *_SHARE
    )
    lamp_colour: Range = setting((1900.0, 7000.0), "Colour of a lamp or sign (log)", *_KELVIN)
    signal: float = setting(0.3, "Chance that a lamp or sign is red, amber or blue instead")
    shape_length: Range = setting(
        (0.5, 1.0), "Length of a lamp or painted object, relative to its size", *_SHARE
    )
    shape_width: Range = setting((0.25, 1.0), "Width of one, relative to its size (log)", *_SHARE)
    shape_tilt: float = setting(
        12.0, "Spread of the tilt of a lamp or painted object", 0, 180, "degrees"
    )
    sun_row: Range = setting((0.0, 0.6), "How far down the picture the sun is")
    sun_colour: Range = setting((1700.0, 4500.0), "Colour of the sun (log)", *_KELVIN)
    sun_light: Range = setting((0.5, 4.0), "Brightness of the sun's glare (log)", 0.01, 1000)
    sun_size: Range = setting(
        (0.02, 0.2), "Size of the sun's disc, relative to its glare (log)", *_SHARE
    )
    glare_size: Range = setting((0.1, 0.6), "Height of the glare (log)", *_SHARE)
    glare_width: Range = setting(
        (1.0, 3.0), "Width of the glare, relative to its height (log)", *_SHARE
    )
    sign_size: Range = setting((0.03, 0.16), "Height of lettering (log)", *_SHARE)
    sign_light: Range = setting((0.7, 5.0), "Brightness of lettering (log)", 0.01, 1000)
    sign_stroke: Range = setting(
        (0.06, 0.25), "Thickness of a letter's stroke, relative to its height", 0.01, 1
    )


@dataclass(frozen=True)
class OccludersConfig(Settings):
    """Lengths are in flame heights, and places are measured from the fire's base."""

    likeness: Range = setting(
        (14.0, 45.0), "Most difference, in 8-bit levels, between colours of one object", 0, 255
    )
    scenery_across: Range = setting(
        (-0.3, 0.3), "How far across is the point whose object hides the fire", *_OFFSET
    )
    scenery_up: Range = setting((0.0, 0.25), "How far up that point is", *_OFFSET)
    another_edge: float = setting(0.4, "Chance of a second wall or roof")
    edge_across: Range = setting(
        (-0.1, 0.1), "How far across a wall's or roof's edge crosses the fire", *_OFFSET
    )
    edge_up: Range = setting((0.05, 0.35), "How far up the edge crosses it", *_OFFSET)
    edge_tilt: float = setting(18.0, "Spread of the edge's tilt", 0, 180, "degrees")
    debris_count: Range = setting((2.0, 9.0), "Number of pieces of debris", 0, 100)
    debris_length: Range = setting((0.15, 0.9), "Length of a piece of debris (log)", *_SHARE)
    debris_width: Range = setting((0.015, 0.14), "Width of a piece (log)", *_SHARE)
    debris_across: Range = setting((-0.35, 0.35), "How far across a piece lies", *_OFFSET)
    debris_up: Range = setting((0.0, 0.35), "How far up a piece lies", *_OFFSET)
    debris_angle: Range = setting((0.0, 180.0), "Angle of a piece", -180, 180, "degrees")
    bar_gap: Range = setting(
        (0.07, 0.5), "Distance from one bar of a fence to the next (log)", 0.01, 10
    )
    bar_width: Range = setting((0.12, 0.5), "Width of a bar, as a share of that distance")
    bar_length: Range = setting((0.5, 2.0), "Length of a bar", *_SHARE)
    bar_tilt: float = setting(5.0, "Spread of the bars' tilt", 0, 180, "degrees")
    bar_across: Range = setting((-0.2, 0.2), "How far across the fence's middle is", *_OFFSET)
    bar_up: Range = setting((0.0, 0.2), "How far up the fence's middle is", *_OFFSET)
    rail_up: Range = setting((0.1, 0.5), "How far up the fence's rail is", *_OFFSET)
    opening_width: Range = setting((0.25, 0.7), "Width of a window that shows the fire", *_SHARE)
    opening_height: Range = setting((0.3, 0.7), "Height of the window", *_SHARE)
    opening_across: Range = setting(
        (-0.08, 0.08), "How far across the window's middle is", *_OFFSET
    )
    opening_up: Range = setting((0.25, 0.4), "How far up the window's middle is", *_OFFSET)
    opening_tilt: float = setting(4.0, "Spread of the window's tilt", 0, 180, "degrees")
    char_depth: Range = setting((0.4, 0.97), "Share of the light that charred ground absorbs")
    char_blotches: Range = setting(
        (0.5, 1.8), "Factor on that share, which varies from place to place", 0, 10
    )
