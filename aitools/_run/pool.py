"""Worker threads for sync tools.

Not the loop's default executor: that has few threads, so that tools which outlive their timeout
would starve other tools and name lookups, and the sync entry points have no loop.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

MAX_THREADS = 256
_IDLE_SECONDS = 0.1


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0
        self._unfinished = 0

    def submit(self, job: Callable[[], object]) -> None:
        """Run a job, which must not raise."""
        with self._lock:
            if self._threads <= self._unfinished and self._threads < MAX_THREADS:
                # Not a daemon: a tool gets to finish and release its resources before exit.
                threading.Thread(target=self._work, name="aitools-worker", daemon=False).start()
                self._threads += 1
            self._unfinished += 1
        self._jobs.put(job)

    def _work(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
            except Empty:
                with self._lock:
                    if self._threads > self._unfinished:
                        self._threads -= 1
                        return
            else:
                with self._lock:
                    self._unfinished -= 1


POOL = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.reset)
