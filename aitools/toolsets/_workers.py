"""The process's pool of pydantic-monty workers."""

from __future__ import annotations

import atexit
import ctypes
import os
import threading

import pydantic_monty as monty

# The pool never lets a worker go, and each holds about 8 MB.
_MAX_IDLE = 8

_idle_count = 0
_pool_lock = threading.Lock()
_pools: dict[int, monty.Monty] = {}  # at most one, under the id of the process that started it


def pool() -> monty.Monty:
    """The pool, started on first use. It is sync, as an async pool can abort Python at exit."""
    if _pools and os.getpid() not in _pools:
        raise RuntimeError(
            "This process was forked from one that had run a script, and pydantic-monty would hang "
            "in it. Fork before the first script, or start processes with the method 'spawn'."
        )
    with _pool_lock:
        if not _pools:
            # A script keeps its worker while its tools run, and those may run scripts too. So no
            # script may have to wait for a worker.
            _pools[os.getpid()] = monty.Monty(max_processes=1024).__enter__()
        return _pools[os.getpid()]


@atexit.register
def _close_pool() -> None:
    for owner, started in _pools.items():
        if owner == os.getpid():
            started.__exit__(None, None, None)
        else:  # in a fork, where freeing the pool would kill the parent's workers
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(started))


def note_checkout() -> None:
    """Note that a script has taken a worker."""
    global _idle_count
    with _pool_lock:
        _idle_count = max(0, _idle_count - 1)


def keep_idle_worker() -> bool:
    """Count a finished worker as idle. Returns False if enough workers are idle already."""
    global _idle_count
    with _pool_lock:
        if _idle_count >= _MAX_IDLE:
            return False
        _idle_count += 1
        return True
