"""The two GANs. Their names are also in `synth_backend.defaults`, for help text."""

from dataclasses import dataclass

from ..errors import require_choice


@dataclass(frozen=True)
class Method:
    """All in which one paper's GAN differs from the other's."""

    name: str  # as users and weights files give it
    title: str
    local_blocks: int  # residual blocks of the local generator
    # Whether the global stage has a generator, under a critic that gives the picture one verdict.
    # If not, that stage is only a patch critic of the recovered picture.
    global_generator: bool
    contrastive: bool  # whether it has the MoNCE loss
    least_squares: bool  # or else the adversarial losses are cross-entropy

    @property
    def unused_settings(self) -> tuple[str, ...]:
        return (
            *(() if self.global_generator else ("global_l1",)),
            *(() if self.contrastive else ("monce", "patches")),
        )


_FGL = Method("fgl", "FGL-GAN", 7, global_generator=True, contrastive=True, least_squares=False)
_LGC = Method("lgc", "LGC-GAN", 9, global_generator=False, contrastive=False, least_squares=True)
GANS = {method.name: method for method in (_FGL, _LGC)}


def method_named(name: str) -> Method:
    require_choice("method", name, GANS)
    return GANS[name]
