"""Shows the package's log messages to a user who has not set up logging."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def messages_shown() -> Iterator[None]:
    """Prints our messages for the length of the block, unless the program has set up logging."""
    logger = logging.getLogger("keras_vreid")
    if logger.hasHandlers() or logger.level:
        yield
        return
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    # TensorFlow may give the root logger a handler in the meantime.
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
        logger.propagate = True
