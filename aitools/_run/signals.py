"""Exceptions that a tool raises to control the framework that called it, such as to pause a run.

They are not failures. While a bridge runs a call, they pass through that call and through any inner
call as a cancellation does: resources are released, and middleware sees them raised.
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import NamedTuple


class Signals(NamedTuple):
    """The exception classes that one framework acts on.

    Attributes:
        pauses: The signals that suspend the call until somebody has answered.
        others: All other signals.
        deferrals: The pauses whose answer becomes the call's result, so the tool is not run again.
    """

    pauses: tuple[type[Exception], ...] = ()
    others: tuple[type[Exception], ...] = ()
    deferrals: tuple[type[Exception], ...] = ()


NO_SIGNALS = Signals()
current_signals: ContextVar[Signals] = ContextVar("aitools_signals", default=NO_SIGNALS)


def is_signal(error: BaseException) -> bool:
    """Whether the framework that made the current call acts on this exception."""
    return isinstance(error, current_signals.get())  # `isinstance` takes nested tuples


def is_pause(error: BaseException) -> bool:
    """Whether the exception tells the framework that the call is waiting for an answer."""
    return isinstance(error, current_signals.get().pauses)


def is_run_again_after(error: BaseException) -> bool:
    """Whether the framework will run the tool again from its start, once it has the answer."""
    return is_pause(error) and not isinstance(error, current_signals.get().deferrals)
