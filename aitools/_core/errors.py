"""The exceptions. The two about approval hold a `ToolCall`, so they are defined beside it."""

from collections.abc import Iterable

from .faults import Fault


class AIToolsError(Exception):
    """The base of every aitools exception.

    Attributes:
        tool: On an exception that has ended a call, the name of that call's tool; else None.
    """

    tool: str | None = None


class DefinitionError(AIToolsError):
    """A tool cannot work as it is defined. The message names the remedy."""


class ArgumentError(AIToolsError):
    """The model's arguments were refused, and the tool did not run.

    Raise it from a validator or a binding hook to tell the model what to change.

    Attributes:
        faults: The message as data: one `Fault` for each thing that is wrong.
    """

    def __init__(self, message: str, faults: Iterable[Fault] = ()) -> None:
        super().__init__(message)
        self.faults = tuple(faults)


class BindingError(AIToolsError):
    """The caller did not supply a service, a context value or an instance that the tool needs."""


class ResultError(AIToolsError):
    """The tool ran, but its result is cyclic, too large or has no JSON form.

    The tool's resources are released as on success, unless `stopped_tool` is true.

    Attributes:
        detail: The end of the message, with the type and the path. The model does not read it.
        stopped_tool: Whether the tool is a generator that was stopped before its end.
    """

    detail = ""
    stopped_tool = False

    def __str__(self) -> str:
        return f"{super().__str__()} {self.detail}".rstrip()


class ToolError(AIToolsError):
    """Raise this in a tool to fail with a message that the model may read.

    The messages of other exceptions are kept from the model, unless `expose_errors` names them.
    """


class MalformedCall(AIToolsError):
    """The model tried to call a tool, but the provider could not read the call and sent none.

    There is nothing to answer, and the turn is not the model's answer. Send the request again.

    Attributes:
        reason: What the provider said: its reason for stopping, and any message.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"The provider could not read the model's call ({self.reason[:300]}). Ask again."


class ToolCancelled(AIToolsError):
    """The call's `CancellationToken` fired. The message says whether the tool had started."""


class ToolTimeout(AIToolsError, TimeoutError):
    """The tool did not finish within its `timeout`. The message says whether it was stopped."""


class OutcomeUnknown(AIToolsError):
    """The call may have run. Its `Ledger` has a start but no end, or its server gave no result."""


class EventLoopError(AIToolsError, RuntimeError):
    """A sync entry point met async work inside a running event loop. Await the async form."""
