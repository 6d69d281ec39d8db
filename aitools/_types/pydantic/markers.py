"""Reading what pydantic declares, without importing it: its classes, fields and markers.

A *marker* is what pydantic puts in `Annotated` or as a default: a `Field`, a validator, a setting.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from typing import Any

import msgspec

# These change nothing in how a value that already has its type is validated.
_HARMLESS_SETTINGS = {"pattern", "union_mode", "fail_fast", "coerce_numbers_to_str"}


class Marker(msgspec.Struct, kw_only=True):
    """What one of pydantic's markers means.

    Attributes:
        has_keywords: Whether it has a `title`, a `description` and `examples`.
        extra_keywords: Any other schema keywords that it has.
        inner: More metadata that it holds.
        notes: Rules that pydantic enforces and leaves out of its schema.
        is_validator: Whether it runs on the converted value.
        takes_over: Whether pydantic must read the value as it was sent.
    """

    has_keywords: bool = False
    extra_keywords: object = None
    inner: list[object] = []
    rules: list[tuple[str, Any]] = []
    notes: list[str] = []
    is_strict: bool = False
    is_validator: bool = False
    takes_over: bool = False


class FieldDefault(msgspec.Struct):
    """The default in a `Field`.

    Attributes:
        make: Gives the default for one call.
        value: The default itself, unless `has_factory`.
        needs_other_fields: Whether the factory takes the other fields' values as an argument.
    """

    make: Callable[[], object]
    value: object
    has_factory: bool
    needs_other_fields: bool


def is_field_info(item: object) -> bool:
    """Whether this is what pydantic's `Field()` returns."""
    return _is_instance(item, "pydantic.fields", "FieldInfo")


def _is_instance(item: object, module: str, *names: str) -> bool:
    """`isinstance`, without importing a module that nobody has used."""
    loaded = sys.modules.get(module)
    return any(isinstance(item, getattr(loaded, name, ())) for name in names if loaded)


def has_own_validation(item: object) -> bool:
    """Whether a class or a marker tells pydantic how to validate it."""
    return hasattr(item, "__get_pydantic_core_schema__")


def read_marker(item: Any) -> Marker | None:
    """What an item of metadata means; None if it is not for pydantic."""
    if is_field_info(item):
        return Marker(
            has_keywords=True,
            extra_keywords=item.json_schema_extra,
            inner=item.metadata,
            takes_over=not isinstance(item.discriminator, str | None),
        )
    if _is_instance(item, "pydantic.types", "Strict"):
        return Marker(is_strict=item.strict)
    if _is_instance(item, "pydantic.functional_validators", "AfterValidator"):
        return Marker(is_validator=True)
    if _is_instance(item, "pydantic.functional_serializers", "PlainSerializer", "WrapSerializer"):
        return Marker()
    if _is_instance(item, "pydantic.types", "Tag", "FailFast"):
        return Marker()
    packages = {base.__module__.partition(".")[0] for base in type(item).__mro__}
    if "pydantic" in packages and isinstance(item, _settings_class()):
        return _read_settings(item)
    if "pydantic" in packages or has_own_validation(item):
        return Marker(takes_over=True)
    return None


@cache
def _settings_class() -> type:
    """The class in which `Field` keeps the settings that annotated-types has no class for."""
    from pydantic import Field

    info: Any = Field(pattern="")
    return type(info.metadata[0])


def _read_settings(item: Any) -> Marker:
    settings = {key: value for key, value in vars(item).items() if value is not None}
    marker = Marker(takes_over=not settings.keys() <= _HARMLESS_SETTINGS)
    for key in ("decimal_places", "max_digits"):
        if key in settings:
            marker.notes.append(f"{key}: {settings[key]}")
    if "pattern" in settings:
        marker.rules.append(("pattern", _pattern(settings["pattern"])))
    return marker


class _LinearPattern:
    """A pattern run by pydantic's engine. Its author may rely on that engine never backtracking."""

    def __init__(self, pattern: str) -> None:
        from pydantic_core import SchemaValidator, core_schema

        self.pattern = pattern
        self.search = SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python


@lru_cache(maxsize=256)
def _pattern(pattern: object) -> object:
    from pydantic_core import SchemaError

    if not isinstance(pattern, str):
        return pattern
    try:
        return _LinearPattern(pattern)
    except SchemaError:  # it needs Python's engine
        return pattern


def alias_of(item: Any) -> str | None:
    """The key that a `Field` is sent under, if it names one."""
    if not is_field_info(item):
        return None
    alias = aliases_of(item)[0]
    return alias if isinstance(alias, str) else None


def aliases_of(info: Any) -> list[Any]:
    """Each key or `AliasPath` that a `Field` is read from; `[None]` if it has no alias."""
    alias = info.validation_alias or info.alias
    return list(getattr(alias, "choices", [alias]))


def keys_of(name: str, info: Any) -> list[str]:
    """Every key from which pydantic might read a field."""
    aliases = filter(None, aliases_of(info))
    return [name, *(alias if isinstance(alias, str) else alias.path[0] for alias in aliases)]


def default_of(item: Any) -> FieldDefault | None:
    """The default that a `Field` gives; None for any other item, and for a required field."""
    if not is_field_info(item) or item.is_required():
        return None
    return FieldDefault(
        make=item.default_factory or item.get_default,
        value=item.default,
        has_factory=item.default_factory is not None,
        needs_other_fields=bool(item.default_factory_takes_validated_data),
    )


def is_hidden(metadata: list[object]) -> bool:
    """Whether a field's metadata leaves it out of the schema."""
    return any(_is_instance(item, "pydantic.json_schema", "SkipJsonSchema") for item in metadata)


def is_pydantic_class(cls: object) -> bool:
    """Whether this is a model or a pydantic dataclass."""
    return hasattr(cls, "__pydantic_fields__")


def is_model(cls: object) -> bool:
    """Whether this is a `BaseModel`. On any other class, `model_config` is just a user's field."""
    return hasattr(cls, "__pydantic_root_model__")


def is_root_model(cls: object) -> bool:
    return bool(getattr(cls, "__pydantic_root_model__", False))


def config_of(cls: Any) -> Mapping[str, Any]:
    """The settings of a model or a pydantic dataclass; empty for any other class."""
    return cls.model_config if is_model(cls) else getattr(cls, "__pydantic_config__", {})


def hidden_keys(cls: type) -> list[str]:
    """The names and aliases of the optional fields that a pydantic class hides."""
    return [
        key
        for name, info in getattr(cls, "__pydantic_fields__", {}).items()
        if is_hidden(info.metadata) and not info.is_required()
        for key in keys_of(name, info)
    ]


def complete(cls: Any, resolve: Callable[[str, object], object]) -> None:
    """Finish a class whose building was put off, or that names a class defined further down.

    Raises `NameError` if pydantic still lacks a name after `resolve` has supplied it.
    """
    if is_model(cls):
        rebuild = cls.model_rebuild
    else:
        rebuild = partial(sys.modules["pydantic.dataclasses"].rebuild_dataclass, cls)
    names: dict[str, object] = {}
    while True:
        try:
            rebuild(_types_namespace=names)  # a documented parameter, despite its underscore
            return
        except NameError as error:
            if not error.name or error.name in names:
                raise
            names[error.name] = resolve(error.name, cls)
