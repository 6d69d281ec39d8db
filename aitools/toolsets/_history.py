"""What a script has done so far. It is stored with a held call, so every release must read it."""

from __future__ import annotations

import secrets
import time
from collections import Counter
from typing import Any, Literal

import msgspec

from aitools import AIContent, AIFunction, ToolRegistry, ToolResult
from aitools._tools.toolsets import clip

_DID_NOT_RUN = (None, "invalid_arguments", "unknown_tool", "denied", "deferred")


class ScriptCall(msgspec.Struct, omit_defaults=True):
    """A call that a script has asked for. JSON is kept as text, whose keys no database reorders.

    Attributes:
        arguments: JSON, as the script wrote it.
        status: The result's status, or None if there is no result yet, as for a held call.
        answer: What the script got: the JSON of the result's value, or the text of an error.
        approved: On a call that was held, the JSON of the arguments that a person agreed to.
    """

    name: str
    arguments: str
    status: str | None = None
    answer: str = ""
    approved: str | None = None

    def record(self, result: ToolResult) -> None:
        self.status = result.status
        if result.is_error or (result.is_json and not result.is_shortened):
            self.answer = result.text
        else:
            self.answer = msgspec.json.encode(_whole_value(result)).decode()

    def for_script(self) -> tuple[bool, Any]:
        """Whether the call succeeded, and its value or error. The sandbox would parse slower."""
        if self.status == "ok":
            return True, msgspec.json.decode(self.answer)
        return False, self.answer

    @property
    def has_run(self) -> bool:
        if self.status == "cancelled":
            return "did not run" not in self.answer
        return self.status not in _DID_NOT_RUN


class History(msgspec.Struct):
    """All that is needed to replay a script exactly.

    Attributes:
        now: The time that the script sees, in seconds since 1970.
        seed: The seed of its random numbers.
        calls: Its calls, in the order in which it made them.
    """

    version: Literal[1]
    now: float
    seed: int
    calls: list[ScriptCall]

    @staticmethod
    def new() -> History:
        # Both are numbers that JavaScript, or a database's JSON column, keeps exactly.
        return History(1, round(time.time(), 3), secrets.randbits(48), [])

    @property
    def held_at(self) -> int:
        """The position of the first call that has no result."""
        unanswered = (at for at, call in enumerate(self.calls) if call.status is None)
        return next(unanswered, len(self.calls))

    def what_ran(self, tools: ToolRegistry) -> str:
        """Tell the model which calls ran. Read-only calls are only counted."""
        lines = []
        reads: Counter[str] = Counter()
        for call in self.calls:
            if not call.has_run:
                continue
            if call.name in tools and tools[call.name].read_only:
                reads[call.name] += 1
            else:
                arguments = clip(call.approved or call.arguments, 100)
                outcome = "ok" if call.status == "ok" else clip(call.answer, 100)
                lines.append(f"{call.name} {arguments}: {outcome}")
        counts = [f"{name}: {count} read-only" for name, count in reads.items()]
        if not (counts or lines):
            return "No call has run."
        return "\n".join(["It made these calls, which are not undone:", *counts, *lines])


def _whole_value(result: ToolResult) -> Any:
    """All of a result's value, as JSON values."""
    value = result.value
    blocks = value if isinstance(value, list | tuple) else [value]
    if blocks and isinstance(blocks[0], AIContent) and (result.content or result.is_shortened):
        return "\n".join(getattr(block, "text", None) or block.describe() for block in blocks)
    if isinstance(value, str | None):
        return value
    return AIFunction(lambda: value).invoke()  # `marshal_result` may have made it, of any objects


def is_only_a_page(result: ToolResult) -> bool:
    """Whether only the first page of a long result is left, as happens in a ledger's record."""
    return result.is_shortened and result.value == ToolResult.from_json(result.to_json()).value
