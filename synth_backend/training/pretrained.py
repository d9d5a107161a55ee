"""Loading pretrained timm models."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from ..errors import InputError

IMAGENET_MEAN, IMAGENET_STD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)  # in 8-bit levels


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
