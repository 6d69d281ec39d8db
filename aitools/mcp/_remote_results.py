"""What a server answered, as the value or the error of a local tool."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec
from mcp import MCPError, types
from msgspec import UNSET

from aitools import (
    AIContent,
    DefinitionError,
    OutcomeUnknown,
    Schema,
    TextContent,
    ToolError,
    WithArtifact,
)
from aitools._results.libraries.mcp import (
    ONLY_FOR_THE_USER,
    base64_in,
    content_of,
    is_for_model,
    without_prefix,
)
from aitools._schema.normalising import normalised

from ._output_schema import RESULT_KEY, UNVALIDATED_KEY

NOT_RUN = "The tool did not run."
MAY_HAVE_RUN = "The tool may have run; check before you repeat the call."

_MAX_ERROR_CHARS = 10_000
# Structured content had to be an object, so servers put other values under one of these keys.
_WRAPPER_KEYS = (RESULT_KEY, "content")
# The errors that a server gives before it starts a tool.
_REFUSALS = (
    types.INVALID_PARAMS,
    types.METHOD_NOT_FOUND,
    types.HEADER_MISMATCH,
    types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    types.URL_ELICITATION_REQUIRED,
)


def unwrapped(schema: Schema | None) -> tuple[str | None, Schema | Callable[[], Schema] | None]:
    """The key that an output schema wraps the value in, if it does, and the value's schema."""
    properties = (schema or {}).get("properties")
    if schema is None or not isinstance(properties, dict) or len(properties) != 1:
        return None, schema
    [(key, inner)] = properties.items()
    if key not in _WRAPPER_KEYS or not isinstance(inner, dict):
        return None, schema
    # The whole schema is needed, since a `$ref` in the value's schema may go through the wrapper.
    return key, partial(_schema_under, key, schema)


def _schema_under(key: str, schema: Schema) -> Schema:
    try:
        whole = normalised(schema)
    except DefinitionError:
        return schema  # `from_schema` will refuse it too, and log the reason
    inner: Schema = whole.get("properties", {}).get(key, {})
    return inner | {"$defs": whole.get("$defs", {})}


def value_of(result: types.CallToolResult, wrapper_key: str | None) -> Any:
    """What the local tool returns. Blocks that are not for the model become its artifact."""
    content = [content_of(block) for block in result.content if is_for_model(block)]
    for_user = [content_of(block) for block in result.content if not is_for_model(block)]
    texts = _texts(content)
    data = _structured(result, wrapper_key, texts)
    if data is not UNSET and _is_repeated_by(_texts(for_user), data):
        data = UNSET
    if data is not UNSET and _is_repeated_by(texts, data):
        content = [item for item in content if not isinstance(item, TextContent)]
        texts = []

    if result.is_error:
        parts = [item.describe() for item in content]
        if data is not UNSET:
            parts.append(_as_text(data))
        raise ToolError(_shortened("\n".join(parts)))
    if data is not UNSET:
        value = [*content, data] if content else data
    elif for_user and not content:
        value = ONLY_FOR_THE_USER
    elif len(texts) == len(content):
        value = "\n".join(texts)
    else:
        value = content
    return WithArtifact(value, for_user) if for_user else value


def protocol_error(error: MCPError) -> ToolError | OutcomeUnknown:
    """The error for a server's protocol error. It says whether the tool may have run."""
    message = error.message
    if error.data not in (None, "", {}):
        message += " " + _as_text(error.data)
    message = _shortened(message)
    if error.code in _REFUSALS:
        return ToolError(f"The server refused the call: {message}\n{NOT_RUN}")
    # Not a `ToolError`: a ledger would record that as final, and middleware might retry it.
    return OutcomeUnknown(f"The server gave no result: {message}\n{MAY_HAVE_RUN}")


def _structured(result: types.CallToolResult, wrapper_key: str | None, texts: list[str]) -> Any:
    """The structured content, unwrapped and without base64 that a media block already holds.

    UNSET if there is none, or if it adds nothing to the blocks.
    """
    value = result.structured_content
    # Some servers send an empty object beside the content when they have no structured content.
    if value is None or (value == {} and result.content and texts != ["{}"]):
        return UNSET
    if isinstance(value, dict) and len(value) == 1:
        [(key, inner)] = value.items()
        if _is_copy_of(result.content, inner):
            return UNSET
        # If the text has the key too, the key is part of the tool's value and not a wrapper.
        if key in (wrapper_key, UNVALIDATED_KEY) and not _is_json_of(texts, value):
            value = inner
    notes = {data: "[sent as media]" for data in map(base64_in, result.content) if data}
    return _replaced(value, notes) if notes else value


def _is_copy_of(blocks: Sequence[types.ContentBlock], value: Any) -> bool:
    if not (blocks and isinstance(value, list) and len(value) == len(blocks)):
        return False
    return value == [
        block.model_dump(mode="json", by_alias=True, exclude_unset=True) for block in blocks
    ]


def _replaced(value: Any, strings: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, strings) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, strings) for item in value]
    if isinstance(value, str):
        return strings.get(value) or strings.get(without_prefix(value), value)
    return value


def _is_repeated_by(texts: list[str], value: Any) -> bool:
    """Whether the texts only repeat structured content.

    A server may repeat the whole value or one of its members, as one block or as a block per item.
    """
    if not texts:
        return False
    parts = [value, *value.values()] if isinstance(value, dict) else [value]
    for items in (texts, [_parsed(text) for text in texts]):
        if items in parts or (len(items) == 1 and items[0] in parts):
            return True
    return False


def _is_json_of(texts: list[str], value: Any) -> bool:
    return len(texts) == 1 and texts[0].startswith("{") and _parsed(texts[0]) == value


def _parsed(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _shortened(text: str) -> str:
    if len(text) <= _MAX_ERROR_CHARS:
        return text
    return f"{text[:_MAX_ERROR_CHARS]}... ({len(text) - _MAX_ERROR_CHARS} more characters)"


def _texts(content: list[AIContent]) -> list[str]:
    return [item.text for item in content if isinstance(item, TextContent)]
