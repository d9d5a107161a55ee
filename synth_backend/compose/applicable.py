"""Which of a config's settings each option switches off, so that none is dropped in silence."""

from ..errors import InputError, named
from .config import PasteConfig
from .options import PasteOptions

_ALL = {name: part for part, held in PasteConfig().sections().items() for name in vars(held)}
_FRAMING = {"zoom", "mirror"}
_ODD_HEIGHTS = {"distant", "distant_height", "close_up", "close_up_height"}
_ANYWHERE = {"base_column", "lowest_base", "headroom"}
_PLUMES = {"plume", "veil", "density", "veil_density", *vars(PasteConfig().plumes)}
_PLAIN = {"negatives", "height", *_ODD_HEIGHTS, *_ANYWHERE, *_FRAMING}  # what add and cut draw
_SCENE = {name for name, part in _ALL.items() if part not in ("fire", "flames")}
_SCENE -= {"glow", "night_glow", "murk"}
_FACTORS = {"zoom", "daylight", "stretch", "white_balance", "gamma", "white_level", "saturation"}


def require_applicable(options: PasteOptions, video: bool = False) -> None:
    """Refuse a setting that these options would ignore, unless it asks for no effect anyway."""
    config, blend, site = options.config, options.blend, options.site
    if options.placer and site.at and site.height:
        raise InputError(
            f"{named('at')} with {named('height')} leaves {named('placement', 'ospnet')} nothing "
            "to choose."
        )
    one_fire = {"negatives", "another_fire", "another_flame", *_ODD_HEIGHTS}
    rules = (
        (blend != "physical", named("blend", blend), _ALL.keys() - _PLAIN),
        (video, named("video", True), one_fire | _SCENE),
        (options.keep_scene, named("keep_scene", True), _SCENE),
        (site.at, named("at"), {"another_fire", "another_flame", *_ANYWHERE, *_FRAMING}),
        (site.height, named("height"), {"height", "another_flame", *_ODD_HEIGHTS}),
        (site.region, named("region"), {"another_flame", *_ANYWHERE, *_FRAMING}),
        (site.occluder, named("occluder"), {*_PLUMES, *_FRAMING}),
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
    return named(name) if name == "negatives" else f"[{_ALL[name]}] {name} in {named('config')}"
