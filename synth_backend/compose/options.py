"""How a stream's samples are made, beside its flames and backgrounds."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..defaults import BLEND, BLENDS, SEED
from ..errors import named, require_choice, require_range
from ..limits import MAX_SEED
from ..resizing import require_size
from .config import PasteConfig, suited
from .placing import Placer
from .render import COMPOSITOR_VERSION
from .site import Site


@dataclass(frozen=True)
class PasteOptions:
    config: PasteConfig = field(default_factory=PasteConfig)
    blend: str = BLEND
    size: tuple[int, int] | None = None  # or else each background keeps its own
    site: Site = field(default_factory=Site)
    keep_scene: bool = False
    seed: int = SEED
    placer: Placer | None = None  # or else flames stand anywhere

    def __post_init__(self) -> None:
        require_choice(named("blend"), self.blend, BLENDS)
        require_range(named("seed"), self.seed, 0, MAX_SEED)
        if self.size:
            require_size(self.size)
            object.__setattr__(self, "size", tuple(self.size))

    def record(self) -> dict[str, Any]:
        """The options as a job freezes them."""
        # A default that was asked for by name looks like any other in the config, and acts apart.
        scene = (self.keep_scene, bool(self.site.occluder), bool(self.site.at))
        used = suited(self.config, *scene)
        return {
            "compositor": COMPOSITOR_VERSION,
            **{name: getattr(self, name) for name in ("seed", "blend", "size", "keep_scene")},
            "placer": self.placer and self.placer.digest,
            "site": self.site.record(),
            "config": self.config.record(),
            **({} if suited(replace(self.config), *scene) == used else {"used": used.record()}),
        }
