"""Running a value through a tool, and through each of the two encoders by itself."""

from typing import Any

from aitools import AIFunction, SerializerOptions, ToolCall, ToolRegistry
from aitools._results.annotations import resolve_in_module
from aitools._results.encode import encoder_for
from aitools._results.writer import ResultWriter

CALL = ToolCall("1", "f", None)


def tool_returning(value, declared=Any, **options):
    def function():
        return value

    function.__annotations__["return"] = declared
    return AIFunction(function, name="f", **options)


def result_of(value, declared=Any, **options):
    return ToolRegistry([tool_returning(value, declared, **options)]).call("f")


def writer_for(declared):
    return ResultWriter(declared, encoder_for(SerializerOptions()), resolve_in_module)


def quickly(writer, value):
    """The quick encoder's result; None if it hands the value on."""
    return writer.quickly(otherwise=lambda *_: None)(value, CALL, {})


def shown(value, declared=Any):
    """What the model is shown of a value, checked to be the same by the careful encoder."""
    result = result_of(value, declared)
    assert result.status == "ok", result.exception
    assert result.text == writer_for(declared).write(value, CALL).text
    return result.value
