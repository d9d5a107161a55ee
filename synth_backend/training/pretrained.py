"""Loading pretrained timm models."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

from ..errors import InputError

IMAGENET_MEAN, IMAGENET_STD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)  # in 8-bit levels

# By name, because the hub's HTTP library is requests, httpx or httpx2, according to its version.
_NETWORK_ERRORS = {"HTTPError", "LocalEntryNotFoundError", "RequestException"}
_WEIGHTS_FILES = ("model.safetensors", "open_clip_model.safetensors")


@contextmanager
def downloading(name: str) -> Iterator[dict[str, Any]]:
    """Yield keywords for `timm.create_model(name)`, and turn a failure to fetch it into advice."""
    for library in ("timm", "huggingface_hub"):  # they report the unused classifier and each retry
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        yield _cached(name)
    except Exception as error:
        if _NETWORK_ERRORS.isdisjoint(kind.__name__ for kind in type(error).__mro__):
            raise
        raise InputError(
            f"the pretrained model timm/{name} could not be downloaded ({type(error).__name__}); "
            "connect to huggingface.co once, or copy another machine's Hugging Face cache and "
            "point HF_HOME at it."
        ) from None


def _cached(name: str) -> dict[str, Any]:
    """Ask for the very revision that is on disk, which the hub then reads without the network."""
    import timm  # takes seconds

    with suppress(RuntimeError):  # an unknown tag, which `create_model` will report
        repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
        for file in _WEIGHTS_FILES if repository else ():
            if isinstance(path := try_to_load_from_cache(str(repository), file), str):
                revision = Path(path).parent.name
                return {"pretrained_cfg_overlay": {"hf_hub_id": f"{repository}@{revision}"}}
    return {}
