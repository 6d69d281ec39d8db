"""The options that go into a tool's definition as JSON: `examples` and `provider_options`."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from .errors import DefinitionError

PROVIDERS = ("openai_chat", "openai_responses", "anthropic_messages", "gemini", "bedrock_converse")
_OPTION_TARGETS = (*PROVIDERS, "mcp")


# What a tool may set of its MCP definition. None takes away a key that the registry sets.
class _McpAnnotations(msgspec.Struct, forbid_unknown_fields=True, rename="camel"):
    title: str | None = None
    read_only_hint: bool | None = None
    destructive_hint: bool | None = None
    idempotent_hint: bool | None = None
    open_world_hint: bool | None = None


class _McpIcon(msgspec.Struct, forbid_unknown_fields=True, rename="camel"):
    src: str
    mime_type: str | None = None
    sizes: list[str] | None = None
    theme: Literal["light", "dark"] | None = None


class _McpOptions(msgspec.Struct, forbid_unknown_fields=True, rename={"meta": "_meta"}):
    title: str | None = None
    icons: list[_McpIcon] | None = None
    meta: dict[str, Any] | None = None
    annotations: _McpAnnotations | None = None


def checked_examples(examples: object) -> tuple[dict[str, Any], ...]:
    """A copy of the `examples` option, as JSON values."""
    if examples is None:
        return ()
    if isinstance(examples, list | tuple) and all(isinstance(item, Mapping) for item in examples):
        return tuple(_as_json(examples, "examples"))
    raise DefinitionError("examples must be a list of dicts, each the arguments of one call.")


def checked_provider_options(options: object) -> dict[str, dict[str, Any]]:
    """A copy of the `provider_options` option, as JSON values."""
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise DefinitionError("provider_options must be a dict with a key for each provider.")
    for provider, keys in options.items():
        check_provider_name(provider)
        if not isinstance(keys, Mapping):
            raise DefinitionError(f"provider_options[{provider!r}] must be a dict.")
    copied: dict[str, dict[str, Any]] = _as_json(options, "provider_options")
    if "mcp" in copied:
        _check_mcp_options(copied["mcp"])
    return copied


def _check_mcp_options(options: dict[str, Any]) -> None:
    """Later, one mistake would fail a server's whole listing, or be dropped without a word."""
    try:
        msgspec.convert(options, _McpOptions)
    except msgspec.ValidationError as error:
        keys, annotations, icon = (
            ", ".join(cls.__struct_encode_fields__)
            for cls in (_McpOptions, _McpAnnotations, _McpIcon)
        )
        raise DefinitionError(
            f"provider_options['mcp'] cannot work: {error}. Its keys are: {keys}. "
            f"The annotations are: {annotations}. An icon has: {icon}."
        ) from None


def check_provider_name(name: object) -> None:
    """Refuse a name under which options would never be sent."""
    if name not in _OPTION_TARGETS:
        raise DefinitionError(
            f"provider_options has no provider {name!r}. Use one of: {', '.join(_OPTION_TARGETS)}."
        )


def merge_json(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with the keys of `changes`. Objects that both have are merged in the same way."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = merge_json(merged[key], value)
        else:
            merged[key] = value
    return merged


def _as_json(value: object, option: str) -> Any:
    try:
        return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_mapping_as_dict))
    except (TypeError, ValueError, RecursionError) as error:
        raise DefinitionError(f"{option} must hold only JSON values: {error}.") from None


def _mapping_as_dict(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it has a {type(value).__name__}")
