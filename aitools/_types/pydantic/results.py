"""pydantic's objects in a result. Importing this registers them with `_results`.

A pydantic model is a record like any other: aitools reads its ordinary fields itself, so that one
set of rules and limits holds at every depth. pydantic writes the fields that have a serializer or a
type of its own, and all of a model that has a `model_serializer`.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec import UNSET

from ..._core.conversion_options import SerializerOptions
from ..._core.faults import spelling
from ..._results.converters import Convert, register
from ..._results.plain_data import LEAVES
from ..._results.records import Field, Record, Resolve, register_reader
from ..._results.shapes import ANYTHING, Shape, declared
from ..._results.simplify import simplify
from ..._signature.annotations import own_annotations, peel
from .markers import aliases_of, complete, config_of, is_pydantic_class
from .results_preparing import Exclusions, Preparer
from .results_schema import OutputSchema

# The settings that change how every field is written, with their defaults.
_OUTPUT_SETTINGS = {
    "ser_json_bytes": "utf8",
    "ser_json_inf_nan": "null",
    "ser_json_temporal": "iso8601",
    "ser_json_timedelta": "iso8601",
}


class ModelRecord(Record):
    """A model or a pydantic dataclass.

    Args:
        owner: The class that pydantic built: `cls`, or the base from which it inherits that.
    """

    declares_its_fields = True

    def __init__(self, cls: type, owner: Any) -> None:
        pydantic = sys.modules["pydantic"]
        self._owner = owner
        self._is_model = issubclass(owner, pydantic.BaseModel)
        self.is_root = self._is_model and owner.__pydantic_root_model__
        self._adapter = pydantic.TypeAdapter(owner)
        self._field_adapters: dict[str, Any] = {}
        self._infos = {
            name: info for name, info in owner.__pydantic_fields__.items() if not info.init_var
        }
        schema = OutputSchema(owner, self._adapter.core_schema)
        fields = [_stored_field(name, info) for name, info in self._infos.items()]
        fields += [
            Field(name, each.get("alias") or name, is_required=False, is_computed=True)
            for name, each in schema.computed.items()
        ]
        super().__init__(cls, fields)
        self.excluded = frozenset(name for name, info in self._infos.items() if info.exclude)
        self.fields = [field for field in self.fields if field.name not in self.excluded]
        self.holds_fields_in_dict = self._is_model

        config = config_of(owner)
        self._has_extras = self._is_model and config.get("extra") == "allow"
        self.serialized = frozenset(
            field.name
            for field in self.fields
            if schema.needs_pydantic(field.name) and not self._is_just_text(field.name, config)
        )
        self._pydantic_writes_all = (
            schema.has_own_serializer
            or bool(config.get("polymorphic_serialization"))
            or any(config.get(key, usual) != usual for key, usual in _OUTPUT_SETTINGS.items())
            or (self.is_root and bool(self.serialized))
        )
        if self._pydantic_writes_all:
            self.serialized = frozenset(field.name for field in self.fields)
        self.is_plain = not (self._pydantic_writes_all or self.is_root or self._has_extras)

    def _is_just_text(self, name: str, config: Mapping[str, Any]) -> bool:
        """Whether a field's only serializer is pydantic's own for a URL or a path: `str`."""
        from pathlib import Path  # slow to import, unless pydantic has done so

        info = self._infos.get(name)
        if info is None or info.metadata or getattr(info, "exclude_if", None):
            return False
        serializers = self._owner.__pydantic_decorators__.field_serializers.values()
        if config.get("json_encoders") or any({name, "*"} & {*s.info.fields} for s in serializers):
            return False
        cls, metadata, _ = peel(info.annotation)
        pydantic = sys.modules["pydantic"]
        urls = (pydantic.AnyUrl, pydantic.AnyHttpUrl, pydantic.HttpUrl)
        return not metadata and cls in (*urls, Path)

    def annotations(self, annotation: Any, resolve: Resolve) -> dict[str, Any]:
        found = {name: info.annotation for name, info in self._infos.items()}
        if not self._is_model:  # a generic dataclass does not know its type arguments
            found |= super().annotations(annotation, resolve)
        for name, each in self._owner.__pydantic_decorators__.computed_fields.items():
            found[name] = _return_type(each.info, self._owner, resolve)
        return found

    def read(self, instance: Any) -> dict[str, Any]:
        # Prefer `vars`, since reading a deprecated attribute warns. Fall back to the attribute,
        # which reloads a column that SQLAlchemy has expired.
        stored = vars(instance) if self._is_model else {}
        values = {}
        for name in (field.name for field in self.fields if not field.is_computed):
            value = stored[name] if name in stored else getattr(instance, name, UNSET)
            if name not in self.serialized:  # pydantic reads the serialized fields itself
                values[name] = value
        return values

    def arrange(
        self,
        source: Any,
        values: dict[str, Any],
        shapes: Mapping[str, Shape],
        options: SerializerOptions,
    ) -> Any:
        is_instance = isinstance(source, self._owner)
        computed = [field.name for field in self.fields if field.is_computed]
        instance = source
        if not is_instance and (computed or self.serialized or self._pydantic_writes_all):
            instance = self._instance_from(values)
            values = {name: value for name, value in values.items() if name not in computed}
        absent = {name for name, value in values.items() if value is UNSET}
        preparer = Preparer(options.max_result_chars)
        if self._pydantic_writes_all:
            instance, exclusions = preparer.prepare(instance)
            exclusions |= dict.fromkeys(absent, True)
            return self._dump(instance, None, exclusions, shapes, options)
        if self.is_root:
            return declared(values["root"], shapes["root"])

        names = self.serialized - absent
        dumped = {}
        if names:
            instance, exclusions = preparer.prepare_fields(instance, names)
            dumped = self._dump(instance, names, exclusions, shapes, options)
        entries = {}
        for field in self.fields:
            if field.name in names:
                if field.key in dumped:
                    entries[field.key] = dumped[field.key]
            elif field.name not in absent:
                value = getattr(instance, field.name) if field.is_computed else values[field.name]
                entries[field.key] = declared(value, shapes.get(field.name, ANYTHING))
        if is_instance and self._has_extras:
            extras = source.model_extra or {}
            entries |= {key: value for key, value in extras.items() if key not in entries}
        return entries

    def as_argument(self, instance: Any, enc_hook: Convert | None) -> Any:
        fallback = partial(simplify, enc_hook=enc_hook)
        return self._adapter.dump_python(instance, mode="json", by_alias=True, fallback=fallback)

    def serialize(
        self, instance: Any, shapes: Mapping[str, Shape], options: SerializerOptions
    ) -> dict[str, Any]:
        exclusions: Exclusions = {}
        stored = vars(instance) if self._is_model else {}
        for name in self.serialized:
            if type(stored.get(name, UNSET)) not in LEAVES:
                instance, exclusions = Preparer(limit=0).prepare_fields(instance, self.serialized)
                break
        dumped: dict[str, Any] = self._dump(instance, self.serialized, exclusions, shapes, options)
        return dumped

    def _dump(
        self,
        instance: Any,
        names: frozenset[str] | None,
        exclusions: Exclusions,
        shapes: Mapping[str, Shape],
        options: SerializerOptions,
    ) -> Any:
        """What pydantic writes for a prepared instance: the fields in `names`, or all if None."""
        # If a field holds something other than its declared class, pydantic would write all of
        # it, undeclared fields too. It warns of that, so make the warning an error.
        must_fit = False
        for name in self.serialized:
            must_fit |= shapes.get(name, ANYTHING).narrows
        return self._adapter.serializer.to_python(
            instance,
            mode="json",
            by_alias=True,
            include=names,
            exclude=exclusions or None,
            warnings="error" if must_fit else False,
            fallback=lambda value: simplify(value, options.enc_hook),
        )

    def _instance_from(self, values: dict[str, Any]) -> Any:
        """An instance for serializers and properties to work on. No validator of its own runs."""
        stored = {
            name: self._as_declared(name, value)
            for name, value in values.items()
            if name in self._infos and value is not UNSET
        }
        if self._is_model:
            instance = self._owner.model_construct(**stored)
            # `model_construct` mistakes a field's name for another field's alias, if they clash.
            vars(instance).update(stored)
            return instance
        instance = object.__new__(self._owner)
        for name, value in stored.items():
            object.__setattr__(instance, name, value)
        return instance

    def _as_declared(self, name: str, value: Any) -> Any:
        """A value as its field's type, so that a `str` given for a `SecretStr` is masked."""
        if name not in self.serialized:
            return value
        try:
            if name not in self._field_adapters:
                annotation = self._infos[name].annotation
                self._field_adapters[name] = sys.modules["pydantic"].TypeAdapter(annotation)
            adapter = self._field_adapters[name]
            return adapter.validate_python(value, from_attributes=True, by_name=True)
        except (ValueError, sys.modules["pydantic"].PydanticUserError):
            return value


def _stored_field(name: str, info: Any) -> Field:
    key = info.serialization_alias or name
    # An alias that only respells the name, as in camel case, leads to the same value.
    aliases = [alias for alias in aliases_of(info) if isinstance(alias, str)]
    read_from = tuple(alias for alias in aliases if spelling(alias) != spelling(name))
    default = None
    if not (info.is_required() or info.default_factory_takes_validated_data):
        default = partial(info.get_default, call_default_factory=True)
    return Field(name, key, info.is_required(), default, read_from=read_from)


def _return_type(info: Any, owner: type, resolve: Resolve) -> Any:
    """The declared type of a computed field."""
    if info.return_type is not sys.modules["pydantic_core"].PydanticUndefined:
        return resolve(info.return_type, owner)
    getter = getattr(info.wrapped_property, "fget", None) or info.wrapped_property.func
    return resolve(own_annotations(getter).get("return", Any), owner)


def _read_class(cls: Any, resolve: Resolve) -> Record | None:
    if "pydantic" not in sys.modules or not is_pydantic_class(cls):
        return None
    owner = next(base for base in cls.__mro__ if "__pydantic_fields__" in vars(base))
    if not owner.__pydantic_complete__:
        complete(owner, resolve)
    return ModelRecord(cls, owner)


register_reader(_read_class)
register("pydantic_core", "Url", "MultiHostUrl", convert=str)
register("pydantic.networks", "AnyUrl", "NameEmail", convert=str)
register("pydantic.networks", "PostgresDsn", "MongoDsn", "NatsDsn", convert=str)
# As text, a secret is a row of stars.
register("pydantic.types", "Secret", "SecretStr", convert=str)
register("pydantic.types", "SecretBytes", convert=lambda secret: "**********" if secret else "")
