"""The description of one fire, and of the camera that films it."""

from dataclasses import dataclass

from ..limits import MAX_SEED
from ..settings import Settings, setting

SOLVER_VERSION = 1  # raise when the same spec gives another flame

# Add to the end only: a .blend stores the position in this list.
SHAPES = ("disc", "ring", "line", "crib", "patches", "window", "nozzle", "wick")


@dataclass(frozen=True)
class FlameSpec(Settings):
    """Everything that decides a clip's flame. Invalid values raise `InputError`."""

    shape: str = setting("disc", "Shape of the fuel source", choices=SHAPES)
    size: float = setting(0.5, "Width of the fuel source", 0.002, 100.0, "m")
    intensity: float = setting(
        1.0, "Dimensionless heat release rate Q*; higher makes a taller flame", 0.1, 100.0
    )
    wind: float = setting(0.0, "Wind speed along X", -30.0, 30.0, "m/s")
    turbulence: float = setting(0.6, "From a smooth laminar flame to a torn one", 0.0, 1.0)
    colour_temperature: float = setting(
        1950.0, "Temperature of the hottest soot; lower is redder", 1200.0, 3500.0, "K"
    )
    soot: float = setting(0.2, "From clean burning to thick smoke", 0.0, 1.0)
    premixing: float = setting(0.0, "Air mixed into the fuel; turns the flame blue", 0.0, 1.0)
    growth: float = setting(
        0.0, "Time from ignition to full size; 0 starts with a developed flame", 0.0, 3600.0, "s"
    )
    azimuth: float = setting(0.0, "Camera's angle around the fire", -360.0, 360.0, "degrees")
    elevation: float = setting(10.0, "Camera's angle above the ground", -30.0, 80.0, "degrees")
    distance: float = setting(
        3.0, "Camera's distance; the lens zooms to keep the fire in view", 1.2, 50.0, "fire sizes"
    )
    frame_rate: float = setting(25.0, "Frames in one second of fire", 1.0, 240.0, "Hz")
    seed: int = setting(0, "The same seed gives the same flame", 0, MAX_SEED)
