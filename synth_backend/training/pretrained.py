"""Loading pretrained timm models."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from ..errors import InputError


@contextmanager
def downloading(name: str) -> Iterator[None]:
    """Turn a failure to fetch the timm model `name` into advice."""
    for library in ("timm", "huggingface_hub"):  # they report the unused classifier and each retry
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        yield
    except (LocalEntryNotFoundError, HfHubHTTPError):
        raise InputError(
            f"the pretrained model timm/{name} could not be downloaded; connect to huggingface.co "
            "once, or copy another machine's Hugging Face cache and point HF_HOME at it."
        ) from None
