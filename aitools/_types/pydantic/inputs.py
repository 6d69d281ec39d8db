"""The fields of a pydantic instance, as it stores them and not as it would serialise them."""

from __future__ import annotations

from typing import Any, NamedTuple

from .markers import hidden_keys, is_model, is_root_model


class InstanceField(NamedTuple):
    """One field of an object that a tool is about to get.

    Attributes:
        name: The attribute's name.
        key: The name that the model sends it under.
        is_input: Whether the constructor takes it.
        was_given: False if the object knows that this is a default.
    """

    name: str
    key: str
    value: Any
    is_input: bool = True
    was_given: bool = True


def without_root_model(value: Any) -> Any:
    """What a `RootModel` holds; any other value as it is."""
    while is_root_model(type(value)):
        value = value.root
    return value


def pydantic_fields(value: Any) -> list[InstanceField] | None:
    """The fields of a model or a pydantic dataclass; None for anything else."""
    declared = getattr(type(value), "__pydantic_fields__", None)
    if declared is None:
        return None
    given = value.model_fields_set if is_model(type(value)) else declared
    extra = (value.model_extra or {}) if is_model(type(value)) else {}
    hidden = hidden_keys(type(value))
    fields = []
    for name, info in declared.items():
        if name in hidden and info.default_factory is not None:
            continue  # it cannot be sent, and its factory gives a new value each time
        if hasattr(value, name):  # an InitVar is declared, but not kept
            alias = getattr(info.validation_alias, "choices", [info.validation_alias])[0]
            key = alias if isinstance(alias, str) else name
            is_input = info.init is not False and name not in hidden
            fields.append(InstanceField(name, key, getattr(value, name), is_input, name in given))
    return fields + [InstanceField(key, key, item) for key, item in extra.items()]
