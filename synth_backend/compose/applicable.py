"""Which of a config's settings each option switches off, so that none is dropped in silence."""

from ..errors import InputError, require_choice
from .blend import BLENDS
from .config import PasteConfig
from .placing import Placer
from .site import Site

_ALL = {name: part for part, held in PasteConfig().sections().items() for name in vars(held)}
_FRAMING = {"zoom", "mirror"}
_ODD_HEIGHTS = {"distant", "distant_height", "close_up", "close_up_height"}
_PLAIN = {"negatives", "height", *_ODD_HEIGHTS, *_FRAMING}  # all that `add` and `cut` draw
_SCENE = {name for name, part in _ALL.items() if part != "fire"} - {"glow", "night_glow", "murk"}
_FACTORS = {"zoom", "daylight", "stretch", "white_balance", "gamma", "white_level", "saturation"}


def require_applicable(
    config: PasteConfig,
    blend: str,
    site: Site,
    placer: Placer | None = None,
    *,
    keep_scene: bool = False,
    video: bool = False,
) -> None:
    """Refuse a setting that these options would ignore, unless it asks for no effect anyway."""
    require_choice("blend", blend, BLENDS)
    if placer and site.at and site.height:
        raise InputError("--at with --height leaves --placement ospnet nothing to choose.")
    rules = (
        (blend != "physical", f"--blend {blend}", _ALL.keys() - _PLAIN),
        (video, "--video", {"negatives", "another_fire", "another_flame", *_ODD_HEIGHTS, *_SCENE}),
        (keep_scene, "--keep-scene", _SCENE),
        (site.at, "--at", {"another_fire", "another_flame", *_FRAMING}),
        (site.height, "--height", {"height", "another_flame", *_ODD_HEIGHTS}),
        (site.region, "--region", {"another_flame", *_FRAMING}),
        (site.occluder, "--occluder", {"plume", "veil", "density", "veil_density", *_FRAMING}),
    )
    wanted = [
        name
        for (_, name), value in config.chosen().items()
        if value not in (((1, 1),) if name in _FACTORS else (0, (0, 0)))
    ]
    for used, option, off in rules:
        if used and (lost := [_spelled(name) for name in wanted if name in off]):
            raise InputError(
                f"{option} leaves no use for {', '.join(lost)}; drop one or the other."
            )


def _spelled(name: str) -> str:
    return "--negatives" if name == "negatives" else f"[{_ALL[name]}] {name} in --config"
