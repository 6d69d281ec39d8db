"""Combining the options that guard a tool, when several registries have set them.

For most options, the last registry that a tool joins wins. Guards add up instead, so that putting
a tool into a new registry can never expose it.
"""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec

GUARD_OPTIONS = ("requires_approval", "visible", "configure_parameter_binding")


def combined(option: str, earlier: Any, later: Any) -> Any:
    """The value of a guard option that two registries have set."""
    if not earlier or not later:
        return earlier or later
    if not (callable(earlier) and callable(later)):
        return True  # `requires_approval` for every call
    rules = earlier.rules if isinstance(earlier, _Rules) else (earlier,)
    return earlier if later in rules else _KINDS[option]((*rules, later))


class _Rules(msgspec.Struct, frozen=True):
    rules: tuple[Callable[[Any], Any], ...]


class _AnyNeedsApproval(_Rules, frozen=True):
    def __call__(self, arguments: Any) -> bool | Awaitable[bool]:
        for at, rule in enumerate(self.rules):
            answer = rule(arguments)
            if inspect.isawaitable(answer):
                return _AnyNeedsApproval(self.rules[at + 1 :])._after(answer, arguments)
            if says_approval_is_needed(answer):
                return True
        return False

    async def _after(self, pending: Awaitable[object], arguments: Any) -> bool:
        if says_approval_is_needed(await pending):
            return True
        rest = self(arguments)
        return rest if isinstance(rest, bool) else await rest


def says_approval_is_needed(answer: object) -> bool:
    return answer is None or bool(answer)  # None is most likely a forgotten `return`


class _AllAllow(_Rules, frozen=True):
    def __call__(self, context: Mapping[Any, Any]) -> object:
        for rule in self.rules:
            answer = rule(context)
            if inspect.isawaitable(answer) or not answer:
                return answer
        return True


class _FirstBinding(_Rules, frozen=True):
    def __call__(self, parameter: inspect.Parameter) -> Any:
        answers = (hook(parameter) for hook in self.rules)
        return next((answer for answer in answers if answer is not None), None)


_KINDS: dict[str, type[_Rules]] = {
    "requires_approval": _AnyNeedsApproval,
    "visible": _AllAllow,
    "configure_parameter_binding": _FirstBinding,
}
