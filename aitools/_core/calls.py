"""A model's request for a tool, and the two exceptions that carry one."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from .arguments import AIFunctionArguments
from .errors import AIToolsError
from .json import TEXT


class ToolCall(msgspec.Struct, frozen=True, omit_defaults=True):
    """One call that a model asked for. Run it with `ToolRegistry.dispatch`.

    A provider module's `calls()` makes these from a response. To keep a call in a database, use
    `to_json`. A tool's parameter of this type receives the current call, whose id can serve as an
    idempotency key.

    Attributes:
        id: The provider's id for the call. It is empty for `call` and `invoke`.
        name: The tool's name.
        arguments: JSON text or a mapping. On a held call, these are the values that the tool will
            get, as JSON.
        provider_data: Data that the provider wants sent back with the result.
        original: On a held call, the arguments before conversion, with any secret unmasked. It is
            None if `arguments` is enough to resume from. It is kept, for example, if the tool has
            middleware, a `requires_approval` function, or a class among its parameters.
        is_cut_off: True if the response ended or failed during this call, or may have lost a part
            of it. Such a call never runs, however complete its arguments look.
        parent: If this call was held inside another call, such as a script, the outer call.
            Dispatching the held call continues the outer call, and the result has the outer id.
        state: On a parent, the JSON that its tool saved in order to continue. See `within`.
        resumes: On a parent that is running again, the held call to continue with.
        fingerprint: Under a `Ledger`, a digest of the call's first arguments. It identifies a held
            call even after its arguments were converted or edited.
    """

    id: str
    name: str
    arguments: Any
    provider_data: dict[str, Any] | None = None
    original: Any = None
    is_cut_off: bool = False
    parent: "ToolCall | None" = None
    state: Any = None
    resumes: "ToolCall | None" = None
    fingerprint: str | None = None

    def within(self, outer: "ToolCall", state: Any = None) -> "ToolCall":
        """A copy of this held call that has `outer` as its parent.

        This is for a tool that calls other tools, as `run_script` does. The tool takes `ToolCall`
        and `CallOptions` parameters. When an inner call is held, the tool raises
        `ApprovalRequired` with the copy. Dispatching the copy runs the tool again, and its
        `ToolCall` then has `state` and `resumes`. Pass `approve` only to the call in `resumes`.

        Args:
            outer: The tool's own call.
            state: JSON values that the tool needs in order to resume.
        """
        if self.parent is not None:
            return replace(self, parent=self.parent.within(outer, state))
        arguments = _storable(outer.arguments)
        return replace(self, parent=replace(outer, arguments=arguments, state=state, resumes=None))

    def to_json(self) -> str:
        """The call as JSON text for storing, which every later release will read.

        The object has the keys `id`, `name` and `arguments`, and any other attribute that is set.
        Services and context are not stored.
        """
        stored = replace(
            self, arguments=_storable(self.arguments), original=_storable(self.original)
        )
        return msgspec.json.encode(stored).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote. Raises `ValueError` for anything else."""
        return msgspec.json.decode(text, type=cls)


def _storable(arguments: Any) -> Any:
    if isinstance(arguments, AIFunctionArguments):
        arguments = arguments.source
    if isinstance(arguments, Mapping):
        return dict(arguments)
    # Text stays text, so that every digit and every fault in it is still there on the way back.
    if isinstance(arguments, TEXT) and not isinstance(arguments, str):
        return str(arguments, "utf-8")
    return arguments


def with_arguments(call: ToolCall, arguments: Any) -> ToolCall:
    """The same call with these arguments."""
    if call.arguments is arguments:
        return call
    return replace(call, arguments=arguments)


def outermost(call: ToolCall) -> ToolCall:
    """The call to run: a held call's outermost parent, set to resume it, or the call itself."""
    if call.parent is None:
        return call
    outer = outermost(call.parent)
    return replace(outer, resumes=replace(call, parent=outer.resumes))


class ApprovalRequired(AIToolsError):
    """The tool did not run, because it needs approval and the call had no `approve`.

    Attributes:
        call: What to show to a person, and to dispatch again once they agree.
    """

    # The function that was held. Its name would not do: two registries may use the same one.
    _function_id: int | None = None

    def __init__(self, message: str, call: ToolCall) -> None:
        super().__init__(message)
        self.call = call

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.call), vars(self)


class ApprovalDenied(ApprovalRequired):
    """The tool did not run, because `approve` answered something other than True."""
