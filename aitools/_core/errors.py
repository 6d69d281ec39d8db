"""The exceptions.

AIToolsError
├── DefinitionError       a signature or an option cannot work
├── ArgumentError         the model sent bad arguments
├── BindingError          the host did not supply a service, a context value or an instance
├── ResultError           the tool ran, but its result cannot be sent
├── ToolError             raised by a tool, to say something to the model
├── ApprovalRequired      the tool waits for a person
│   └── ApprovalDenied    who said no
├── ToolCancelled
├── ToolTimeout           also a TimeoutError
└── EventLoopError        also a RuntimeError
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .faults import Fault

if TYPE_CHECKING:
    from .calls import ToolCall


class AIToolsError(Exception):
    """The base of every aitools exception."""

    tool: str | None = None
    """The name of the tool whose call this error ended, once it has ended one."""


class DefinitionError(AIToolsError):
    """A tool cannot work as it is defined. The message names the remedy."""


class ArgumentError(AIToolsError):
    """The model's arguments were refused. The message is for the model; `faults` is its data."""

    def __init__(self, message: str, faults: Iterable[Fault] = ()) -> None:
        super().__init__(message)
        self.faults = tuple(faults)


class BindingError(AIToolsError):
    """The host did not supply something that the tool needs."""


class ResultError(AIToolsError):
    """The tool ran, but its result is cyclic, too large or not encodable."""

    stopped_tool = False
    """Whether this ended a generator part-way, so that its resources see a failure."""


class ToolError(AIToolsError):
    """Raise this in a tool to fail with a message that the model may read."""


class ApprovalRequired(AIToolsError):
    """The tool did not run, for want of approval. `call` is what to show and to store."""

    def __init__(self, message: str, call: ToolCall) -> None:
        super().__init__(message)
        self.call = call

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.call), vars(self)


class ApprovalDenied(ApprovalRequired):
    """The tool did not run, because `approve` answered something other than True."""


class ToolCancelled(AIToolsError):
    """The call's `CancellationToken` fired."""


class ToolTimeout(AIToolsError, TimeoutError):
    """The tool did not finish within its `timeout`."""


class EventLoopError(AIToolsError, RuntimeError):
    """A sync entry point met async work inside a running event loop."""
