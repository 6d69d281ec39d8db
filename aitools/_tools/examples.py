"""Checking a tool's `examples` against its parameters."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from .._core.errors import ArgumentError, DefinitionError
from .._core.tool_options import OptionSources
from .._plan.plan import Plan
from .._plan.reader import ArgumentReader


def check_examples(name: str, examples: Sequence[Mapping[str, Any]], plan: Plan) -> None:
    """Raise `DefinitionError` for an example that is invalid, or that would need repair."""
    texts = [msgspec.json.encode(example) for example in examples]
    # Copies of a tool share a plan, and a method's tool is copied each time that it is looked up.
    if plan.schema_cache.get("checked examples") == texts:
        return
    read = _exact_reader(plan)
    for index, text in enumerate(texts):
        try:
            read(text)
        except ArgumentError as error:
            raise DefinitionError(
                f"Cannot make a tool of {name}: examples[{index}] does not fit its parameters. "
                f"{error}"
            ) from None
    plan.schema_cache["checked examples"] = texts


def _exact_reader(plan: Plan) -> Callable[[bytes], object]:
    """Reads without repair: a model copies an example, and Anthropic refuses an invalid one."""
    options = dataclasses.replace(plan.serializer, strict=True, unknown_keys="reject")
    if plan.enforced is not None:
        return plan.enforced.reader(options).read
    if plan.declared is not None:
        return plan.read
    return ArgumentReader(plan.parameters.record, options).carefully


def without_hidden_keys(sources: OptionSources, earlier: Plan, plan: Plan) -> OptionSources:
    """Drop from a tool's examples the parameters that a `partial` or a binding has hidden."""
    examples = sources.own.get("examples")
    if not examples or plan is earlier:
        return sources
    hidden = earlier.parameters.record.by_key.keys() - plan.parameters.record.by_key.keys()
    if plan.enforced is not None and earlier.enforced is not None:
        hidden = plan.enforced.fixed.keys() - earlier.enforced.fixed.keys()
    shown = []
    for example in examples:
        rest = {key: value for key, value in example.items() if key not in hidden}
        if rest not in shown:
            shown.append(rest)
    return sources.with_own({"examples": tuple(shown)})
