"""`cached_property` without a lock.

Python 3.11's takes one lock for all instances, so two threads that reach two properties in
opposite order would deadlock.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        def __init__(self, compute):
            self._compute = compute

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            # If two threads compute it, both get the first one's value.
            return instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))
