"""Pool fires against Heskestad's flame height and the puffing frequency 1.5 / sqrt(D)."""

import numpy as np
from scipy.signal import welch

from synth_backend.flames.fire import Fire
from synth_backend.flames.layers import fire_mask
from synth_backend.flames.sources import heskestad_height
from synth_backend.flames.spec import FlameSpec
from synth_backend.parallel import keep_freed_memory

POOLS = ((0.3, 2.0), (1.0, 1.0), (3.0, 0.6), (10.0, 0.35))  # metres, Q*
_FRAMES_PER_PUFF = 6


def measure_pool(diameter: float, intensity: float, grid: int, cycles: int) -> tuple[float, float]:
    """Flame height in metres and puffing frequency in Hz, read off the rendered masks.

    The height is the one that the tip passes half the time. Puffing is the peak in the spectrum of
    the flame's width, summed over the lowest half diameter above the source, where it necks.
    """
    rate = _FRAMES_PER_PUFF * 1.5 / diameter**0.5
    side_on = {"elevation": 0, "distance": 50, "soot": 0.05, "frame_rate": rate}
    fire = Fire(
        FlameSpec(size=diameter, intensity=intensity, **side_on), grid, (2 * grid, 2 * grid)
    )
    ground, above = fire.view.project(np.array([[0, 0, 0], [0, 0, diameter]]))[:, 1]
    pixels = ground - above  # in one diameter
    neck = slice(round(ground - 0.6 * pixels), round(ground - 0.1 * pixels))
    volumes = fire.volumes(cycles * _FRAMES_PER_PUFF)
    widths = np.array([fire_mask(fire.draw(volume)).sum(axis=1) for volume in volumes])
    tips = (ground - (widths > 0).argmax(axis=1)) / pixels * diameter
    window = 8 * _FRAMES_PER_PUFF
    frequencies, power = welch(
        widths[:, neck].astype(float), rate, nperseg=window, nfft=512, axis=0
    )
    return float(np.median(tips)), float(frequencies[power.sum(axis=1).argmax()])


def main() -> None:
    keep_freed_memory()  # as the command line does
    print("| D (m) | Q* | Height (m) | Heskestad (m) | Puffing (Hz) | 1.5/sqrt(D) (Hz) |")
    for diameter, intensity in POOLS:
        height, frequency = measure_pool(diameter, intensity, grid=64, cycles=40)
        expected = heskestad_height(diameter, intensity), 1.5 / diameter**0.5
        figures = (height, expected[0], frequency, expected[1])
        print(f"| {diameter} | {intensity} |", *(f"{x:.2f} |" for x in figures), flush=True)


if __name__ == "__main__":
    main()
