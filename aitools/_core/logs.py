"""The `aitools` logger. `logging` is slow to import, so it is imported only when needed."""

from __future__ import annotations

import sys


def log_error(message: str, error: BaseException | None = None) -> None:
    """Log something for the developer to fix, with the exception's traceback."""
    import logging

    logging.getLogger("aitools").error("%s", message, exc_info=error)


def log_info(message: str, *values: object) -> None:
    """Log something that is part of normal running, formatted as by `logging`."""
    # A program that has not imported `logging` cannot have turned this level on.
    if "logging" in sys.modules:
        sys.modules["logging"].getLogger("aitools").info(message, *values)
