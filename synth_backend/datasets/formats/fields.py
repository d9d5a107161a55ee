"""The fields of a label file, and messages that name them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...errors import InputError, named
from ...limits import MAX_PIXELS
from ..annotation import Size


@contextmanager
def understood(what: object, format: str) -> Iterator[None]:
    """Around the reading of a file: what goes wrong there is the file's fault."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{what} is not valid {format}: an entry has no {error}.") from None
    except (ValueError, TypeError, AttributeError, OverflowError, SyntaxError) as error:
        raise InputError(f"{what} is not valid {format}: {str(error).rstrip('.')}.") from None


def numbers(value: Any, field: str) -> np.ndarray:
    """A field's finite numbers, which may be written as text, as one flat array."""
    try:
        found = np.array(value, float).ravel()
    except (ValueError, TypeError):
        found = np.array([math.nan])
    if not np.isfinite(found).all():
        raise ValueError(f"`{field}` holds {value!r:.60}, where only numbers belong")
    return found


def number(value: Any, field: str) -> float:
    if len(found := numbers(value, field)) != 1:
        raise ValueError(f"`{field}` is {value!r:.60}, and must be one number")
    return float(found[0])


def stated_size(width: Any, height: Any, fields: tuple[str, str]) -> Size | None:
    """The picture's size as a label file gives it. Tools that do not know it write 0 or nothing."""
    size = int(number(width or 0, fields[0])), int(number(height or 0, fields[1]))
    if min(size) < 0 or math.prod(size) > MAX_PIXELS:
        raise ValueError(f"`{fields[0]}` and `{fields[1]}` give a size of {size[0]}x{size[1]}")
    return size if all(size) else None


def detector_output(what: object, field: str) -> InputError:
    return InputError(
        f"{what} has {field}, so it is a detector's output and not the truth; give it to "
        f"`evaluate` as {named('predictions')}, or check the labels and remove the confidences."
    )
