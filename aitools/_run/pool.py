"""Worker threads for sync tools.

A job never waits for a thread: if none is idle, one is started. With a fixed number of threads,
tools that hang would starve all others, and tools that call tools could deadlock. For the same
reason the event loop's default executor is not used.

No count is kept and no lock is held, so a `KeyboardInterrupt` at any line leaves the pool sound.
"""

from __future__ import annotations

import _thread
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import TypeAlias

ThreadJob: TypeAlias = Callable[[], object]

_IDLE_SECONDS = 0.1


class _IdleThread:
    """One wait of a thread for its next job."""

    def __init__(self) -> None:
        # Whichever comes first is put here, atomically: a job, or None when the wait times out.
        self._slot: dict[str, ThreadJob | None] = {}
        self._wake = threading.Lock()
        self._wake.acquire()

    def offer(self, job: ThreadJob) -> bool:
        """Whether the thread takes the job. It does not if it has stopped waiting."""
        if self._slot.setdefault("job", job) is not job:
            return False
        self._wake.release()
        return True

    def wait(self) -> ThreadJob | None:
        self._wake.acquire(timeout=_IDLE_SECONDS)
        return self._slot.setdefault("job", None)


# Used as a stack, so that the threads that are not needed get to time out.
_idle: dict[_IdleThread, None] = {}


def submit(job: ThreadJob) -> None:
    """Run a job, which must not raise. Raises `RuntimeError` if the system refuses a thread."""
    while True:
        try:
            thread, _ = _idle.popitem()
        except KeyError:
            break
        if thread.offer(job):
            return
    # Not a daemon: a tool gets to finish and release its resources before the process exits.
    worker = threading.Thread(target=_work, args=([job],), name="aitools-worker", daemon=False)
    if threading.current_thread() is threading.main_thread():
        _start_from_another_thread(worker)
    else:
        worker.start()


def _start_from_another_thread(worker: threading.Thread) -> None:
    """Start a thread where Ctrl-C cannot interrupt `Thread.start`.

    That could leave a lock held, so that the process never exits. Signals reach only the main
    thread, and `_thread.start_new_thread` is a single step.
    """
    outcome: SimpleQueue[Exception | None] = SimpleQueue()

    def start() -> None:
        try:
            worker.start()
        except Exception as error:
            outcome.put(error)
        else:
            outcome.put(None)

    _thread.start_new_thread(start, ())
    if (error := outcome.get()) is not None:
        raise error


def _work(first: list[ThreadJob]) -> None:
    job: ThreadJob | None = first.pop()  # passed in a list, or the Thread would keep it alive
    while job is not None:
        job()
        waiting = _IdleThread()
        _idle[waiting] = None
        job = waiting.wait()
        _idle.pop(waiting, None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
