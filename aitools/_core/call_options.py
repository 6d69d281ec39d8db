"""What the caller passes with a call."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any, TypeAlias, TypedDict

from .arguments import ServiceProvider
from .calls import ToolCall
from .cancellation import CancellationToken
from .ledger import Ledger
from .progress import OnProgress

Approve: TypeAlias = Callable[[ToolCall], bool | str | Awaitable[bool | str]]
"""A sync or async function that decides whether a call may run, passed as `approve=`.

It is asked once the arguments are valid. The `ToolCall` holds the values that the tool will get, as
JSON: repaired, converted, and with their defaults. Only True runs the tool. A string denies the
call, and the model reads the string as the reason. Raise `ApprovalRequired` to leave it held.
"""


class CallOptions(TypedDict, total=False):
    """The keywords that every entry point takes. The model can set none of them.

    A tool's parameter of this type gets the current call's, so that the tool can pass them on to
    a call of its own: `registry.call(name, arguments, **options)`.

    Attributes:
        services: Where `FromServices` looks.
        context: Where `FromContext` looks, and what `visible` is asked about.
        cancellation: A token that stops the call.
        approve: `approve(call)`, sync or async, is asked before a tool that needs approval runs.
            True runs it. A string denies it, and the model reads that as the reason. To leave
            the call held, raise `ApprovalRequired(message, call)`.
        on_progress: `on_progress(done, total, message)`, sync or async, gets the tool's reports.
        ledger: Makes a call that has an id run at most once. `call` and `invoke` have no id.
    """

    services: ServiceProvider | None
    context: Mapping[Any, Any] | None
    cancellation: CancellationToken | None
    approve: Approve | None
    on_progress: OnProgress | None
    ledger: Ledger | None


class BridgeOptions(TypedDict, total=False):
    """The keywords of the MCP server and of the framework bridges.

    `services`, `context` and `ledger` can each be a value, or a sync or async function that returns
    the value for each request. The function receives the framework's own request context.

    Attributes:
        services: Where `FromServices` looks.
        context: Where `FromContext` looks, and what `visible` is asked about.
        ledger: Makes each call run at most once. Give a function, so that each turn has its own
            scope.
        approve: See `Approve`. Without it, the framework asks for approval in its own way.
    """

    services: ServiceProvider | Callable[[Any], Any] | None
    context: Mapping[Any, Any] | Callable[[Any], Any] | None
    ledger: Ledger | Callable[[Any], Any] | None
    approve: Approve | None


_CALL_KEYWORDS = CallOptions.__optional_keys__
_WITHOUT_LEDGER = _CALL_KEYWORDS - {"ledger"}


def check_call_options(options: CallOptions) -> None:
    """Raise `TypeError` for a keyword that is no call option, or a value of the wrong kind."""
    if not callable(options.get("approve")) and options.get("approve") is not None:
        raise TypeError("approve must be a function of the call, such as lambda call: True.")
    if not _WITHOUT_LEDGER.issuperset(options):
        check_keywords(options, _CALL_KEYWORDS, " A tool's own arguments go in one dict.")
        if not isinstance(options["ledger"], Ledger | None):
            raise TypeError("ledger must be a Ledger, such as Ledger(store, scope=response.id).")


def check_keywords(given: Collection[str], valid: Collection[str], hint: str = "") -> None:
    """Raise `TypeError` for a misspelt keyword, which `**options` would otherwise swallow."""
    for key in given:
        if key not in valid:
            names = ", ".join(sorted(valid))
            raise TypeError(f"Unexpected keyword argument {key!r}. The options are: {names}.{hint}")
