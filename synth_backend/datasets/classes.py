"""Which of a source's classes are flame, and what each is called here."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

from ..errors import InputError, named
from .annotation import FIRE, SMOKE
from .example import NoFireClassError

Key = TypeVar("Key")

_FIRE = re.compile(r"(?:fire|flame|blaze)(?:s\b)?")
# With these words a fire is still a fire: "small fire", "wildfire", "flame_2".
_KINDS = re.compile(
    "fire|tiny|small|little|medium|large|big|huge|minor|major|early|open|visible|active|real|"
    "distant|far|near|indoor|outdoor|day|night|wild|forest|bush|grass|camp|bon|candle|gas|oil|"
    "pool|jet|house|building|car|vehicle|electrical|blue|yellow|orange|red|area|region"
)
# With any of these it is something else: "no fire", "fire truck".
_OTHERS = re.compile(
    "no|non|not|without|free|less|fake|false|like|(?:extinguisher|truck|engine|hydrant|alarm|"
    "detector|sensor|exit|escape|door|sign|hose|blanket|station|fighter|work|reflection|"
    "logo|name|wall|arm)s?|m[ae]n|fighting|brigade|fly|wood"
)
# Too easy to mistake to be taken as flame, but enough to doubt. Most are other languages' fire.
_DOUBTFUL = re.compile(
    r"burning|flaming\b|fuego|inc[eê]ndi|llama|fogo|feuer|flamme|fiamm|fuoco|brand|vuur|yang.n|"
    r"ateş|alev|ogie[nń]|огонь|пожар|пламя|火|炎|화재|불|lửa|\b(?:feu|api)\b"
)
# These may stand for the flame in them, but not where flame has a class of its own.
_HEARTH = re.compile(r"fire[\W_]*(place|pit)s?")
_SMOKE = re.compile(rf"(?:(?:{_KINDS.pattern}|white|black|gr[ae]y|thin|thick)[\W_]*)?smokes?")
_UNNAMED = re.compile(r"(?:class)?[\W_]*\d*")


class _Shared(tuple[str, ...]):
    """Values of `fire_class`, with those that some source has known."""

    known: set[str]


class _FireOptional(tuple[str, ...]):
    """No values of `fire_class`, for a source whose classes may all be other things."""


FIRE_OPTIONAL = _FireOptional()


def lenient(fire_class: Collection[str]) -> _Shared:
    """`fire_class` for a source that takes the values it knows, as the rest may be another's."""
    chosen = _Shared(fire_class)
    chosen.known = set()
    return chosen


@contextmanager
def shared(fire_class: Collection[str]) -> Iterator[Sequence[str]]:
    """`fire_class` for several sources: each takes the values it knows, and one must know each."""
    chosen = lenient(fire_class)
    yield chosen
    for value in chosen:
        if value not in chosen.known:
            raise InputError(
                f"none of the labels has the class {value}; correct {named('fire_class')}."
            )


def require_known(chosen: Collection[str], known: set[str], only_fire: bool, holds: str) -> None:
    """Refuse a value of `fire_class` that a source lacks. `holds` says which classes it has."""
    if isinstance(chosen, _Shared):
        chosen.known |= known
        if known or (only_fire and "smoke" not in map(str.casefold, chosen)):
            return
    for value in chosen:
        if value not in known:
            raise InputError(f"{named('fire_class')} {value} is unknown: {holds}.")


def is_fire(name: str) -> bool | None:
    """Whether a class of this name is flame. None if it may be, as `fire and smoke` may."""
    spaced = _FIRE.sub(" fire ", name.casefold().replace("_", " "))
    words = re.findall(r"[^\W\d]+", spaced)
    if "fire" not in words and not _DOUBTFUL.search(spaced):
        return False
    if all(map(_KINDS.fullmatch, words)):
        return True
    # In "fire no smoke" it is the smoke that is denied.
    return False if any(map(_OTHERS.fullmatch, words)) and "smoke" not in words else None


def fire_classes(
    names: Mapping[Key, str], chosen: Collection[str], source: object, complete: bool = True
) -> set[Key]:
    """The classes that are flame: those `chosen` by name or number, or else the obvious ones.

    A detector's unnamed classes are not `complete`: it may have others that it never reported.
    """
    names = {key: " ".join(name.split()) for key, name in names.items()}
    listed = ", ".join(
        name if " ".join(str(key).split()) == name else f"{key} {name}".strip()
        for key, name in names.items()
    )
    holds = f"{source} has the class{'es' * (len(names) > 1)} {listed}"
    verdicts = {key: is_fire(name) for key, name in names.items()}
    obvious = {key for key, verdict in verdicts.items() if verdict}
    picks = {value: _picked(names, value) for value in chosen}
    known = {
        value
        for value, keys in picks.items()
        if keys or not names or (not complete and value.strip().isdecimal())
    }
    require_known(chosen, known, len(obvious) == len(names), holds)
    if known:
        return set[Key]().union(*picks.values())
    for key, verdict in verdicts.items():
        if verdict is None and not (obvious and _HEARTH.fullmatch(names[key].casefold())):
            raise InputError(
                f"{holds}, and {names[key]} may or may not be flame; "
                f"give {named('fire_class')} for each class that is."
            )
    unnamed = [name for name in names.values() if _UNNAMED.fullmatch(name.casefold())]
    if obvious or len(unnamed) == len(names) < 2:
        return obvious or set(names)
    if isinstance(chosen, _FireOptional) and not unnamed:
        return set()
    error = InputError if unnamed else NoFireClassError
    raise error(f"{holds}; choose flame's with {named('fire_class')}.")


def fire_names(names: Iterable[str], chosen: Collection[str], source: object) -> set[str]:
    """As `fire_classes`, for a format whose classes have names and no numbers."""
    return fire_classes({name: name for name in sorted(set(names))}, chosen, source)


def class_names(names: Mapping[Key, str], flames: Collection[Key]) -> dict[Key, str]:
    """The `class_name` of each class: `FIRE`, `SMOKE`, or else a name that no other has."""
    found, taken = {}, {FIRE, SMOKE}
    for key, name in names.items():
        if key in flames:
            found[key] = FIRE
        # Kinds of smoke are one class in a dataset of fire. Another's stay as the user has them.
        elif name.casefold() == SMOKE or (flames and _SMOKE.fullmatch(name.casefold())):
            found[key] = SMOKE
        else:
            found[key] = f"{name} ({key})" if name in taken else name or str(key)
            taken.add(found[key])
    return found


def _picked(names: Mapping[Key, str], value: str) -> set[Key]:
    """The classes of this name, or else the one of this number."""
    wanted = " ".join(value.split()).casefold()
    named = {key for key, name in names.items() if name.casefold() == wanted}
    return named or {key for key in names if str(key) == wanted}
