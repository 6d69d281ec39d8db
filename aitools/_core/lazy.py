"""Putting work off until it is needed.

`import aitools` loads what defining a tool needs. The rest is imported by its first use: with an
`import` statement where that runs once, and through `lazy_import` where it runs for each call.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any


def lazy_import(name: str) -> Callable[[], Any]:
    """A function that gives a module which is slow to import, and is quick from then on.

    An `import` statement inside a function takes as long as a small call, every time it runs.
    """
    return cache(partial(import_module, name))


@contextmanager
def requires(package: str) -> Iterator[None]:
    """Turn a failed import of an optional package into a message that names it."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This part of aitools needs the package {package}: pip install '{package}' ({error})",
            name=error.name,
        ) from error


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """`functools.cached_property` without a lock.

        Python 3.11's takes one lock for all instances, so two threads that reach two properties
        in opposite order would deadlock.
        """

        def __init__(self, compute):
            self._compute = compute

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            # If two threads compute it, both get the first one's value.
            return instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))
