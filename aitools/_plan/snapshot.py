"""Converted arguments as JSON, for a person to approve.

Objects are read field by field. A class's serializers, `==` and `repr` are never asked, since any
of them may hide or change a value. An input that no field keeps is shown as it was sent.
"""

from __future__ import annotations

import dataclasses
import math
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from .._core.content import well_formed
from .._core.conversion_options import SerializerOptions
from .._core.errors import ResultError
from .._core.json import parse
from .._results.encode import ResultEncoder
from .._signature.credentials import looks_like_credential
from .._types.fields import OMITTED, spelling
from .._types.pydantic.inputs import HeldField, pydantic_fields, without_root_model
from .._types.records import Record
from .reader import Values

ABSENT: Any = object()
"""In place of what was sent: nothing was. In place of what is shown: there is nothing to show."""

_NO_HOOKS = ResultEncoder(SerializerOptions(max_result_chars=sys.maxsize))


class ShownObject(dict[str, Any]):
    """The arguments, or an instance of a class among them.

    Attributes:
        instance: That instance; None for the arguments.
        defaults: The keys that the model could have sent, and did not.
        withheld: The defaults that are not shown: credentials, and those that have no JSON form.
    """

    def __init__(self, instance: object) -> None:
        self.instance = instance
        self.defaults: set[str] = set()
        self.withheld: dict[str, Any] = {}


class ShownSet(list[Any]):
    """The items of a set, sorted so that every process shows them alike."""


class Snapshots:
    """Shows the arguments of one tool."""

    def __init__(self, record: Record) -> None:
        self._fields = record.fields
        self._keys = {
            (node.cls, field.about or field.name): field.key
            for node in record.descendants()
            if isinstance(node, Record)
            for field in node.fields
        }

    def of_values(self, values: Values, sent: Mapping[Any, Any]) -> ShownObject:
        """What the tool will get, given what the model sent for it."""
        fields = [
            HeldField(field.name, field.key, value)
            for field, value in zip(self._fields, values, strict=False)
            if value is not OMITTED
        ]
        fields += [HeldField(key, key, value) for key, value in values[-1].items()]
        return self._show_object(None, fields, sent)

    def _show(self, value: Any, sent: Any) -> Any:
        value = without_root_model(value)
        fields = self._fields_of(value)
        if fields is not None:
            if isinstance(value, msgspec.Struct) and value.__struct_config__.array_like:
                return self._show_items([field.value for field in fields], sent)
            return self._show_object(value, fields, self._as_mapping(as_structure(sent)))
        if isinstance(value, dict):
            sent = as_structure(sent)
            sent_items = sent if isinstance(sent, Mapping) else {}
            return {
                key_text(key): _or_null(self._show(item, sent_items.get(key_text(key), ABSENT)))
                for key, item in value.items()
            }
        if isinstance(value, list | tuple | deque | set | frozenset):
            return self._show_items(value, sent)
        shown = _leaf_as_json(value)
        if shown is ABSENT and sent is not ABSENT:  # such as a class that only a dec_hook knows
            return self.as_sent(sent)
        return shown

    def _show_object(self, instance: object, fields: list[HeldField], sent: Any) -> ShownObject:
        unmatched = dict(sent) if isinstance(sent, Mapping) else {}
        sent_keys = {spelling(str(key)): key for key in unmatched}
        exact_keys = {field.key for field in fields}
        shown = ShownObject(instance)
        for field in fields:
            sent_key = field.key
            if sent_key not in unmatched:  # it may have been misspelt, and repaired
                near = sent_keys.get(spelling(field.key), sent_keys.get(spelling(field.name)))
                sent_key = field.key if near is None or near in exact_keys else near
            sent_value = unmatched.pop(sent_key, ABSENT)
            item = self._show(field.value, sent_value)
            is_default = sent_value is ABSENT or (sent_value is None and item is not None)
            if item is ABSENT or (is_default and looks_like_credential(field.name, field.value)):
                shown.withheld[field.key] = _or_null(item)
            else:
                shown[key_text(field.key)] = item
                if is_default and field.is_input:
                    shown.defaults.add(field.key)
        for key, item in unmatched.items():  # an InitVar, or a key that a hook reads
            shown.setdefault(key_text(key), self.as_sent(item))
        return shown

    def _show_items(self, items: Any, sent: Any) -> Any:
        sent = as_structure(sent)
        is_set = isinstance(items, set | frozenset)
        if not is_set and isinstance(sent, list | tuple) and len(sent) == len(items):
            return [_or_null(self._show(*pair)) for pair in zip(items, sent, strict=True)]
        shown = [_or_null(self._show(item, ABSENT)) for item in items]
        # These items cannot be paired with what was sent for them, so an input might go unseen.
        if isinstance(sent, list) and (None in shown or not _keys_in(sent) <= _keys_in(shown)):
            return self.as_sent(sent)
        return ShownSet(sorted(shown, key=sort_key)) if is_set else shown

    def as_sent(self, sent: Any, *, for_resuming: bool = False) -> Any:
        """What was sent, as JSON. A live object among it becomes its constructor's arguments.

        `for_resuming` unmasks secrets. It also gives null for an object that has no JSON form,
        where a person is shown its class, so that such a call cannot resume.
        """
        sent = without_root_model(sent)
        if type(sent) is msgspec.Raw:
            sent = parse(sent, True)
        if for_resuming and hasattr(sent, "get_secret_value"):
            sent = sent.get_secret_value()
        sent = self._as_mapping(sent)
        if isinstance(sent, Mapping):
            return {
                key_text(key): self.as_sent(item, for_resuming=for_resuming)
                for key, item in sent.items()
            }
        if isinstance(sent, list | tuple | deque | set | frozenset):
            return [self.as_sent(item, for_resuming=for_resuming) for item in sent]
        if for_resuming and isinstance(sent, float) and hasattr(sent, "text"):
            return msgspec.Raw(sent.text)  # a number from JSON text, with all its digits
        shown = _leaf_as_json(sent)
        if shown is ABSENT:
            return None if for_resuming else f"<{type(sent).__name__}>"
        return shown

    def _as_mapping(self, sent: Any) -> Any:
        """For a live instance, its constructor's arguments. Anything else is left as it is."""
        fields = self._fields_of(sent)
        if fields is None:
            return sent
        return {field.key: field.value for field in fields if field.is_input and field.was_given}

    def _fields_of(self, value: Any) -> list[HeldField] | None:
        """The fields of an instance under the model's names for them; None for other values."""
        fields = _declared_fields(value)
        if fields is None:
            return None
        cls = type(value)
        return [
            field._replace(key=self._keys.get((cls, field.name), field.key)) for field in fields
        ]


def _declared_fields(value: Any) -> list[HeldField] | None:
    fields = pydantic_fields(value)
    if fields is not None:
        return fields
    if isinstance(value, msgspec.Struct):
        config, cls = value.__struct_config__, type(value)
        tag = [] if config.tag_field is None else [HeldField("", config.tag_field, config.tag)]
        names = zip(cls.__struct_fields__, cls.__struct_encode_fields__, strict=True)
        fields = tag + [HeldField(name, key, getattr(value, name)) for name, key in names]
    elif dataclasses.is_dataclass(type(value)):
        fields = [
            HeldField(field.name, field.name, getattr(value, field.name, msgspec.UNSET), field.init)
            for field in dataclasses.fields(value)
        ]
    elif hasattr(type(value), "__attrs_attrs__"):
        fields = [
            HeldField(item.alias, item.alias, getattr(value, item.name, msgspec.UNSET), item.init)
            for item in type(value).__attrs_attrs__
        ]
    else:
        return None
    return [field for field in fields if field.value is not msgspec.UNSET]


def _leaf_as_json(value: Any) -> Any:
    if value is None or type(value) in (bool, int):
        return value
    if type(value) is str:
        return well_formed(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else ABSENT
    if isinstance(value, Iterator):  # showing it would use it up
        return ABSENT
    return output_form(value)


def output_form(value: Any) -> Any:
    """The JSON that a value would have as a result, or `ABSENT` if it has none."""
    try:
        return _NO_HOOKS.to_json(value)
    except ResultError:
        return ABSENT


def as_structure(sent: Any) -> Any:
    """What was sent for an object or an array, decoded if it came inside a string."""
    if isinstance(sent, str | msgspec.Raw):
        try:
            return as_structure(parse(sent, True))
        except ValueError:
            pass
    return sent


def key_text(key: Any) -> str:
    """A key as JSON spells it."""
    shown = _or_null(_leaf_as_json(key))
    return shown if isinstance(shown, str) else msgspec.json.encode(shown).decode()


def sort_key(shown: Any) -> bytes:
    return msgspec.json.encode(shown, order="sorted")


def _or_null(shown: Any) -> Any:
    return None if shown is ABSENT else shown


def _keys_in(value: Any) -> set[str]:
    """Every key at any depth, however it is spelt."""
    if isinstance(value, dict):
        return {spelling(str(key)) for key in value} | _keys_in(list(value.values()))
    return set().union(*map(_keys_in, value)) if isinstance(value, list) else set()
