"""How long to train, and the learning-rate schedule that fits that time."""

from dataclasses import dataclass

from ..defaults import MINUTES
from ..errors import InputError, named, require_range

_WARM_UP = 0.04  # share of the budget
_DECAY = 0.7  # the last share of the budget, in which the rate falls to zero


@dataclass(frozen=True)
class Budget:
    """A number of steps, or minutes of training on the clock."""

    steps: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.minutes is None):
            raise InputError(f"give {named('steps')} or {named('minutes')}, not both.")
        if self.steps is not None:
            require_range(named("steps"), self.steps, 1, 10**9)
        if self.minutes is not None:
            require_range(named("minutes"), self.minutes, 0.01, 10**6)

    @classmethod
    def of(cls, steps: int | None, minutes: float | None) -> "Budget":
        """The user's budget, or else the default."""
        return cls(steps, MINUTES if steps is None and minutes is None else minutes)

    def spent(self, steps: float, seconds: float) -> float:
        """The share used so far; 1 or more means stop."""
        return steps / self.steps if self.steps else seconds / 60 / (self.minutes or 1)


def rate_factor(spent: float) -> float:
    """The learning rate over its peak, when this share of the budget is spent."""
    return max(0.0, min(0.05 + spent / _WARM_UP, 1.0, (1 - spent) / _DECAY))
