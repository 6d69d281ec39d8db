"""Which of the type checker's findings stop a script.

The checker objects to much that runs well, such as a sum over dicts of both text and numbers.
A script is refused only for what is sure to go wrong.
"""

from __future__ import annotations

import builtins
import re

_FINDING = re.compile(r"^.*?:(?P<line>\d+):\d+: \w+\[(?P<rule>[\w-]+)\] (?P<message>.*)$", re.M)
_ALWAYS_WRONG = {
    "missing-argument",
    "missing-typed-dict-key",
    "parameter-already-assigned",
    "too-many-positional-arguments",
    "unknown-argument",
    "unresolved-import",
    "unused-awaitable",
}
_WRONG_FOR_A_KNOWN_TYPE = {
    "call-non-callable",
    "invalid-await",
    "not-iterable",
    "not-subscriptable",
    "unresolved-attribute",
    "unsupported-operator",
}
_DOUBTFUL_TYPES = (" | ", "`None`", "`object`", "union")
_DEFINED_FOR_THE_SCRIPT = {*dir(builtins), "asyncio"}  # the checker lacks some of these
_SETS_AN_ITEM = re.compile(r"\]\s*=(?!=)|\.update\(")
_WORD_ARGUMENT = re.compile(
    r"Argument to function `(\w+)`.* Expected `(.*)`, found `Literal\[\"([A-Za-z]+)\"\]`"
)
_WORDS_THAT_ARE_REPAIRED = ("true", "false", "none", "null")
_METHOD_AS_KEY = re.compile(r"^[^#\n]*\bkey *= *(\w+\.get|str\.\w+) *[,)]", re.M)
_MAX_FAULTS = 10


def unsupported(code: str) -> list[str]:
    """Common Python that the checker passes, and that would fail in the middle of the script."""
    methods = dict.fromkeys(_METHOD_AS_KEY.findall(code)[:_MAX_FAULTS])
    return [
        f"A method is no value here. For key={method[:80]}, use a lambda." for method in methods
    ]


def sure_faults(report: str, code: str, stubs: str) -> list[str]:
    """The faults to tell the model of, from a report in the checker's concise format."""
    faults = [
        f"line {finding['line']}: {finding['message'][:400]}"
        for finding in _FINDING.finditer(report)
        if _is_sure(finding["rule"], finding["message"], code, stubs)
    ]
    return faults[:_MAX_FAULTS]


def _is_sure(rule: str, message: str, code: str, stubs: str) -> bool:
    if rule == "invalid-syntax":
        return not message.startswith("`return`")  # a script may use `return` at top level
    if rule == "unresolved-reference":
        return message.partition("`")[2].partition("`")[0] not in _DEFINED_FOR_THE_SCRIPT
    if rule == "invalid-key":
        unknown = re.match(r'Unknown key "(.*?)" for', message)
        return unknown is not None and not _may_have_key(unknown[1], code, stubs)
    if rule == "invalid-argument-type":
        return "found `CoroutineType" in message or _is_beyond_repair(message, stubs)
    if rule not in _WRONG_FOR_A_KNOWN_TYPE:
        return rule in _ALWAYS_WRONG
    if any(doubt in message for doubt in _DOUBTFUL_TYPES):
        return False
    # The checker does not follow a key that is given a value of another type.
    is_about_a_member = re.search(r"`(str|int|float|bool|list|dict|Literal)\b", message)
    return "CoroutineType" in message or not (is_about_a_member and _SETS_AN_ITEM.search(code))


def _may_have_key(key: str, code: str, stubs: str) -> bool:
    """Whether the key may be valid: another class has it, or the script sets or tests it."""
    quoted = f"""["']{re.escape(key)}["']"""
    uses = (
        rf"{quoted}\]\s*=(?!=)|{quoted}\s+(not\s+)?in\s|(get|setdefault)\({quoted}"
        r"|\.update\(|\bKeyError\b"
    )
    is_a_field = f"\n    {key}: " in stubs or f"\n    {key!r}: " in stubs
    return is_a_field or re.search(uses, code) is not None


def _is_beyond_repair(message: str, stubs: str) -> bool:
    """Whether a tool gets a word where it takes a number, or a word outside its choices."""
    wrong = _WORD_ARGUMENT.match(message)
    if wrong is None or f"async def {wrong[1]}(" not in stubs:
        return False
    expected, word = wrong[2].lower(), wrong[3].lower()
    if word in _WORDS_THAT_ARE_REPAIRED or word in re.sub(r"[ _-]", "", expected):
        return False
    return expected.startswith(("literal[", "int", "float"))
