"""The baselines: what a careful programmer would write for one tool, with no tool layer.

Neither looks a tool up, catches an error, refuses an unknown key or checks a limit.
"""

import inspect
import json
from typing import Any, NotRequired

import msgspec
from typing_extensions import TypedDict

from benchmarks.peers import Function, as_text
from benchmarks.timing import Way


def _call(function: Function, arguments: str) -> str:
    if inspect.iscoroutinefunction(function):
        return f"await function({arguments})"
    return f"function({arguments})"


def in_msgspec(function: Function, text: str, as_dict: bool) -> Way:
    """A Struct for the arguments, and msgspec's encoder for the result."""
    fields: list[Any] = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            raise TypeError("a Struct has no place for other keys")
        if parameter.default is parameter.empty:
            fields.append((parameter.name, parameter.annotation))
        else:
            fields.append((parameter.name, parameter.annotation, parameter.default))
    struct = msgspec.defstruct("Arguments", fields, gc=False, kw_only=True)
    msgspec.json.schema(struct)  # raises for a class that msgspec cannot build
    read = "convert(parsed, Arguments)" if as_dict else "decode(text)"
    passed = ", ".join(f"given.{field[0]}" for field in fields)
    return Way(
        as_text(function, _call(function, passed), "encode"),
        f"given = {read}",
        function=function,
        text=text,
        parsed=json.loads(text),
        Arguments=struct,
        convert=msgspec.convert,
        decode=msgspec.json.Decoder(struct).decode,
        encode=msgspec.json.Encoder().encode,
    )


def in_pydantic(function: Function, text: str, as_dict: bool) -> Way:
    """A TypeAdapter for the arguments, and another for the declared type of the result."""
    from pydantic import TypeAdapter

    signature = inspect.signature(function)
    fields, other_keys = {}, {}
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            other_keys["extra_items"] = parameter.annotation
        elif parameter.default is parameter.empty:
            fields[parameter.name] = parameter.annotation
        else:
            fields[parameter.name] = NotRequired[parameter.annotation]
    validator = TypeAdapter(TypedDict("Arguments", fields, **other_keys)).validator
    returns = signature.return_annotation
    serializer = TypeAdapter(Any if returns is signature.empty else returns).serializer
    return Way(
        as_text(function, _call(function, "**given"), "write"),
        "given = read(parsed)" if as_dict else "given = read(text)",
        function=function,
        text=text,
        parsed=json.loads(text),
        read=validator.validate_python if as_dict else validator.validate_json,
        write=serializer.to_json,
    )
