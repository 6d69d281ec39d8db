"""The part of a call that depends on the signature, and so is generated: decode, build, call.

In the generated code, `v0`, `v1` and so on hold the fields' values, `extras` holds any other keys,
and `supplied` holds the injected values.
"""

from __future__ import annotations

from collections.abc import Callable
from inspect import Parameter
from textwrap import indent
from typing import Any, TypeAlias

from .._core.lazy import cached_property
from .._core.source import Source
from .._types.fields import OMITTED
from .fast_path import first_pass
from .parameters import FromAllKeys, FromField, LeftOut, Parameters
from .reader import ArgumentReader, Values

Read: TypeAlias = Callable[[Any], Values]
Apply: TypeAlias = Callable[[Callable[..., Any], Values, list[Any]], Any]


class CallCode:
    """The generated functions of one signature. Each is written when it is first needed."""

    def __init__(self, parameters: Parameters, reader: ArgumentReader, by_position: bool) -> None:
        self._parameters = parameters
        self._pass = first_pass(reader)
        self._by_position = by_position

    @property
    def read(self) -> Read:
        """`read(arguments)` gives what `ArgumentReader.carefully` does, quickly if it can."""
        return self._pass.read

    @cached_property
    def apply(self) -> Apply:
        """`apply(function, values, supplied)` calls the function, and gives what it returns."""
        source = Source()
        body = f"{self._pass.value_names} = values\nreturn {self._call_expression(source)}\n"
        text = f"def apply(function, values, supplied):\n{indent(body, '    ')}"
        return source.define(text, "apply")

    @cached_property
    def read_and_apply(self) -> Callable[[Callable[..., Any], Callable[..., Any]], Any]:
        """`read` and `apply` as one function, for a tool that has nothing to do between the two.

        `read_and_apply(function, finish)` gives `step(arguments, call, options)`, which hands
        what the function returns to `finish(value, call, options)`.
        """
        source = self._pass.source()
        body = self._pass.write(source, needs_extras=self._parameters.takes_extras)
        body += f"return finish({self._call_expression(source)}, call, options)\n"
        text = (
            "def read_and_apply(function, finish):\n"
            "    def step(arguments, call, options):\n"
            f"{indent(body, ' ' * 8)}"
            "    return step\n"
        )
        return source.define(text, "read_and_apply")

    def _call_expression(self, source: Source) -> str:
        """An expression that calls `function` with the values and what is in `supplied`."""
        parameters = self._parameters
        kinds = {item.parameter.kind for item in parameters.sources}
        positional: set[object] = {Parameter.POSITIONAL_ONLY}
        if self._by_position or Parameter.VAR_POSITIONAL in kinds:
            positional.add(Parameter.POSITIONAL_OR_KEYWORD)
        arguments: list[tuple[str | None, str]] = []
        supplied_count = 0
        for item in parameters.sources:
            kind = item.parameter.kind
            if isinstance(item, LeftOut):
                # Leave it out where possible, since a decorator may fill in what is missing. The
                # later parameters must then be passed by keyword.
                if kind is not Parameter.POSITIONAL_ONLY and Parameter.VAR_POSITIONAL not in kinds:
                    positional.discard(Parameter.POSITIONAL_OR_KEYWORD)
                if kind not in positional:
                    continue
                value = source.constant(item.parameter.default)
            elif isinstance(item, FromField):
                value = f"v{item.index}"
            elif isinstance(item, FromAllKeys):
                value = "extras"
            else:
                value = f"supplied[{supplied_count}]"
                supplied_count += 1
            if kind is Parameter.VAR_POSITIONAL:
                arguments.append((None, f"*{value}"))
            elif kind in positional:
                arguments.append((None, value))
            else:
                arguments.append((item.parameter.name, value))
        for at in parameters.keyword_fields:
            name = source.constant(parameters.record.fields[at].name)
            is_absent = f"v{at} is {source.constant(OMITTED)}"
            arguments.append((None, f"**({{}} if {is_absent} else {{{name}: v{at}}})"))
        if parameters.takes_extras:
            arguments.append((None, "**extras"))
        return source.call("function", arguments)
