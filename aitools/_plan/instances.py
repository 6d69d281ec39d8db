"""The fields of a live object, read without the help of its serializers."""

from __future__ import annotations

import dataclasses
from typing import Any

import msgspec

from .._types.pydantic.inputs import InstanceField, pydantic_fields


def fields_of(value: Any) -> list[InstanceField] | None:
    """The fields of a model, a Struct, a dataclass or an attrs instance; None for anything else.

    A field that cannot be passed in and has a factory, such as a time stamp, is left out.
    """
    fields = pydantic_fields(value)
    if fields is not None:
        return fields
    if isinstance(value, msgspec.Struct):
        fields = _struct_fields(value)
    elif dataclasses.is_dataclass(type(value)):
        fields = [
            InstanceField(item.name, item.name, getattr(value, item.name, msgspec.UNSET), item.init)
            for item in dataclasses.fields(value)
            if item.init or item.default_factory is dataclasses.MISSING
        ]
    elif hasattr(type(value), "__attrs_attrs__"):
        fields = [
            InstanceField(
                item.alias, item.alias, getattr(value, item.name, msgspec.UNSET), item.init
            )
            for item in type(value).__attrs_attrs__
            if item.init or not hasattr(item.default, "factory")
        ]
    else:
        return None
    return [field for field in fields if field.value is not msgspec.UNSET]


def _struct_fields(value: msgspec.Struct) -> list[InstanceField]:
    config = value.__struct_config__
    fields = [] if config.tag_field is None else [InstanceField("", config.tag_field, config.tag)]
    for name, key in zip(value.__struct_fields__, value.__struct_encode_fields__, strict=True):
        fields.append(InstanceField(name, key, getattr(value, name)))
    return fields
