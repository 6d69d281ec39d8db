"""A model's request for a tool, and the answer to it."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import msgspec

from .arguments import AIFunctionArguments
from .content import AIContent
from .json import TEXT

Status: TypeAlias = Literal[
    "ok",
    "invalid_arguments",
    "unknown_tool",
    "failed",
    "needs_approval",
    "denied",
    "timed_out",
    "cancelled",
    "deferred",
]


class ToolCall(msgspec.Struct, frozen=True, omit_defaults=True):
    """One call that a model asked for. It can wait in a database: see `to_json`.

    Attributes:
        id: The provider's id for the call.
        name: The tool's name.
        arguments: JSON text or a mapping.
        provider_data: What the provider wants echoed with the result.
        original: On a call shown for approval, the arguments before conversion, if `arguments`
            alone might not convert to the same values a second time.
    """

    id: str
    name: str
    arguments: Any
    provider_data: dict[str, Any] | None = None
    original: Any = None

    def to_json(self) -> str:
        """The stored form. Services and context are never part of it."""
        stored = msgspec.structs.replace(
            self, arguments=_storable(self.arguments), original=_storable(self.original)
        )
        return msgspec.json.encode(stored).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> ToolCall:
        """Read what `to_json` wrote."""
        return msgspec.json.decode(text, type=cls)


def _storable(arguments: Any) -> Any:
    if isinstance(arguments, AIFunctionArguments):
        arguments = arguments.source
    if isinstance(arguments, Mapping):
        return dict(arguments)
    # Text stays text, so that every digit and every fault in it is still there on the way back.
    is_bytes = isinstance(arguments, TEXT) and not isinstance(arguments, str)
    return str(arguments, "utf-8") if is_bytes else arguments


class Derived(enum.Enum):
    """How `ToolResult.value` follows from the text, so that only those who ask pay for it."""

    TEXT = "the text itself"
    JSON = "the text, decoded"


class ToolResult(msgspec.Struct):
    """The answer to one call. To make one: `ToolResult(call.id, call.name, "ok", text)`.

    Attributes:
        call_id: The id of the `ToolCall`; empty for `registry.call`.
        name: The tool's name.
        status: `"ok"`, or why not.
        text: What the model reads. If you change it, it is all that the result holds.
        exception: What ended the call, if it failed. Its message may be unfit for the model.
        provider_data: That of the `ToolCall`.
    """

    call_id: str
    name: str
    status: Status
    text: str
    exception: BaseException | None = None
    provider_data: dict[str, Any] | None = None
    _value: Any = Derived.TEXT
    _text_of_value: str = ""

    @property
    def is_error(self) -> bool:
        """Whether `status` is anything but `"ok"`."""
        return self.status != "ok"

    @property
    def is_json(self) -> bool:
        """Whether `text` is the JSON of `value`."""
        return self._value is Derived.JSON and self.text == self._text_of_value

    @property
    def value(self) -> Any:
        """What `invoke` would have returned; None for an error."""
        if self.status != "ok":
            return None
        if self._value is Derived.TEXT or self.text != self._text_of_value:
            return self.text
        return msgspec.json.decode(self.text) if self._value is Derived.JSON else self._value

    @property
    def content(self) -> list[AIContent]:
        """The `AIContent` that the tool returned; empty for any other result."""
        if type(self._value) is Derived:
            return []
        items = value if isinstance(value := self.value, list | tuple) else [value]
        return list(items) if all(isinstance(item, AIContent) for item in items) else []

    @property
    def held_call(self) -> ToolCall | None:
        """For `"needs_approval"`, the call to show to a person and to store; else None."""
        return getattr(self.exception, "call", None) if self.status == "needs_approval" else None

    def __repr__(self) -> str:
        return f"ToolResult({self.call_id!r}, {self.name!r}, {self.status!r}, {self.text!r})"
