"""One entry of a server's list, as a local tool."""

from __future__ import annotations

import asyncio
import logging
from typing import Any

from mcp import types

from aitools import (
    AIFunction,
    ArgumentError,
    CancellationToken,
    DefinitionError,
    OutcomeUnknown,
    Progress,
    RegistryKeywords,
    Schema,
    ToolRegistry,
)
from aitools._tools.names import PARAMETER_NAME, portable_names

from ._caller import Caller
from ._remote_results import NOT_RUN, unwrapped, value_of

_TOLD_TO_STOP = (
    "Its server was told to stop, but it may still be running, so its outcome is unknown."
)


def local_tool(
    remote: types.Tool, name: str, caller: Caller, properties: dict[str, Any]
) -> AIFunction[..., Any] | None:
    """The local tool. If its schema cannot be used, this logs the reason and returns None.

    Args:
        properties: Its `additional_properties`, beside `mcp_name`.
    """
    remote_keys: dict[str, str] = {}  # by local name, for renamed parameters; filled in below
    wrapper_key, result_schema = unwrapped(remote.output_schema)

    def as_sent(arguments: dict[str, Any]) -> dict[str, Any]:
        # A schema that allows other keys would let the server's own name for a parameter through,
        # unchecked and unseen by any approval rule.
        for local_key, remote_key in remote_keys.items():
            if remote_key in arguments:
                raise ArgumentError(f'Write "{local_key}" in place of "{remote_key}". {NOT_RUN}')
        return {remote_keys.get(key, key): value for key, value in arguments.items()}

    def call(arguments: dict[str, Any], progress: Progress, token: CancellationToken) -> Any:
        return value_of(caller.call(remote.name, as_sent(arguments), progress, token), wrapper_key)

    async def acall(arguments: dict[str, Any], progress: Progress, token: CancellationToken) -> Any:
        try:
            result = await caller.acall(remote.name, as_sent(arguments), progress)
        except asyncio.CancelledError as cancellation:
            raise cancellation from OutcomeUnknown(_TOLD_TO_STOP)
        return value_of(result, wrapper_key)

    def with_schema(schema: Schema) -> AIFunction[..., Any]:
        return AIFunction.from_schema(
            name,
            remote.description,
            schema,
            call,
            return_json_schema=result_schema,
            async_variant=acall,
            additional_properties={**properties, "mcp_name": remote.name},
        )

    try:
        tool = with_schema(remote.input_schema)
        schema = tool.json_schema  # its root lists the properties of an `allOf` too
        keys = portable_names(schema.get("properties", ()), PARAMETER_NAME)
        remote_keys |= {local: key for key, local in keys.items() if local != key}
        if remote_keys:
            tool = with_schema(_with_keys(schema, keys))
    except DefinitionError as error:
        log_skipped(name, str(error))
        return None
    # The hints are set through a registry, so that the options of the user's registry can override
    # them. A tool's own options would win.
    return ToolRegistry(**_hints(remote)).add(tool)


def log_skipped(name: str, reason: str) -> None:
    """`aitools check` finds these records by their `skipped_tool`."""
    logging.getLogger("aitools").warning(
        "The MCP tool %.200r is skipped. %.500s", name, reason, extra={"skipped_tool": name}
    )


def _hints(remote: types.Tool) -> RegistryKeywords:
    """The server's hints as options.

    An untrue hint can let calls to that server overlap or be repeated, but cannot skip approval.
    """
    annotations = remote.annotations or types.ToolAnnotations()
    hints: RegistryKeywords = {}
    if annotations.read_only_hint is not None:
        hints["read_only"] = annotations.read_only_hint
    if annotations.destructive_hint is not None:
        hints["destructive"] = annotations.destructive_hint
    if annotations.idempotent_hint is not None:
        hints["idempotent"] = annotations.idempotent_hint
    for_serving_again: dict[str, Any] = {}
    if title := remote.title or annotations.title:
        for_serving_again["title"] = title
    if annotations.open_world_hint is not None:
        for_serving_again["annotations"] = {"openWorldHint": annotations.open_world_hint}
    if for_serving_again:
        hints["provider_options"] = {"mcp": for_serving_again}
    return hints


def _with_keys(schema: Any, keys: dict[str, str]) -> Any:
    """An object's schema, with its keys renamed in every keyword that applies to that object."""
    if isinstance(schema, str):
        return keys.get(schema, schema)
    if isinstance(schema, list):
        return [_with_keys(item, keys) for item in schema]
    if not isinstance(schema, dict):
        return schema
    renamed = dict(schema)
    for keyword, value in schema.items():
        if keyword in ("required", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"):
            renamed[keyword] = _with_keys(value, keys)
        elif keyword == "properties":
            renamed[keyword] = {keys.get(key, key): item for key, item in value.items()}
        elif keyword in ("dependentRequired", "dependentSchemas"):
            renamed[keyword] = {
                keys.get(key, key): _with_keys(item, keys) for key, item in value.items()
            }
    return renamed
