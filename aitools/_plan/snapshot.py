"""Converted arguments as JSON, for a person to approve.

Objects are read field by field. A class's serializers, `==` and `repr` are never used, since any
of them may hide or change a value. An input that no field keeps is shown as it was sent.

Throughout, `sent` is what the model sent, `value` is what the tool will get, and `shown` is the
JSON for the person. The `Shown...` classes are plain JSON that remembers where it came from.
"""

from __future__ import annotations

import math
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from .._core.content import well_formed
from .._core.conversion_options import SerializerOptions
from .._core.errors import ResultError
from .._core.faults import spelling
from .._core.json import SCALARS, parse
from .._signature.credentials import looks_like_credential
from .._types.choices import Choice
from .._types.fields import OMITTED, Field
from .._types.objects import ResultEncoder
from .._types.pydantic.inputs import InstanceField, without_root_model
from .._types.records import Record
from .._types.wrappers import unwrapped
from .instances import fields_of
from .parameters import Parameters
from .reader import Values

_NOT_SENT: Any = object()
_NO_JSON_FORM: Any = object()
_MAY_MEAN_NULL = ("", "None", "null")
_COLLECTIONS = (list, tuple, deque, set, frozenset)


class ShownObject(dict[str, Any]):
    """The JSON for the arguments as a whole, or for an instance of a class among them.

    Attributes:
        instance: The instance; None for the arguments as a whole.
        declared: The fields of its record, by name; empty if it has no record.
        defaults: The keys that the model could have sent, and did not.
        unsent: The names of the fields, shown or not, that may have taken their default.
        left_out: What is not shown: default credentials, unset fields, and keys that nothing reads.
    """

    def __init__(self, instance: object, declared: dict[str, Field]) -> None:
        self.instance = instance
        self.declared = declared
        self.unsent: set[str] = set()
        self.defaults: set[str] = set()
        self.left_out: dict[str, Any] = {}


class ShownSet(list[Any]):
    """The items of a set, sorted so that every process shows them alike."""


class ShownWithSource(dict[str, Any]):
    """`{"items": ..., "made_from": ...}`, for items that do not show all that was sent for them."""


class MaskedSecret(str):
    """What is shown in place of a secret."""


class Snapshots:
    """Shows the arguments of one tool.

    Args:
        drops_unknown_keys: Whether a key that was sent may have been ignored.
        enc_hook: For classes that have no JSON form. Without it they are shown as they were sent.
        values_are_complete: Whether every key that had any effect is among the values.
    """

    def __init__(
        self,
        parameters: Parameters,
        drops_unknown_keys: bool,
        enc_hook: Callable[[Any], Any] | None = None,
        values_are_complete: bool = False,
    ) -> None:
        self._parameters = parameters
        self._values_are_complete = values_are_complete
        self._drops_unknown_keys = drops_unknown_keys
        self._encoder = ResultEncoder(SerializerOptions(enc_hook, max_result_chars=sys.maxsize))
        # For each class, and under NoneType for the arguments: the fields by attribute name.
        self._declared: dict[type, dict[str, Field]] = {
            node.cls: {field.attribute or field.name: field for field in node.fields}
            for node in parameters.record.descendants()
            if isinstance(node, Record) and node.cls is not None
        }
        self._declared[type(None)] = {field.name: field for field in parameters.record.fields}

    def of_values(self, values: Values, sent: Mapping[Any, Any]) -> ShownObject:
        """What the tool will get, given what the model sent for it."""
        *field_values, other_keys = values
        fields = [
            InstanceField(field.name, field.key, value)
            for field, value in zip(self._parameters.record.fields, field_values, strict=True)
            if value is not OMITTED
        ]
        fields += [InstanceField(key, key, value) for key, value in other_keys.items()]
        return self._show_object(None, fields, sent)

    def _show(self, value: Any, sent: Any) -> Any:
        if type(value) in SCALARS:  # most values, for which the tests below would only take time
            shown = self._show_leaf(value)
            if shown is not _NO_JSON_FORM:
                return shown
        value = without_root_model(value)
        fields = self._fields_of(value)
        if fields is not None:
            if isinstance(value, msgspec.Struct) and value.__struct_config__.array_like:
                return self._show_items([field.value for field in fields], sent)
            return self._show_object(value, fields, self._as_mapping(as_structure(sent)))
        if isinstance(value, dict):
            return self._show_dict(value, as_structure(sent))
        if isinstance(value, _COLLECTIONS):
            return self._show_items(value, sent)
        shown = self._show_leaf(value)
        if shown is _NO_JSON_FORM and sent is not _NOT_SENT:  # such as a dec_hook's class
            return self.as_sent(sent)
        return shown

    def _show_object(self, instance: object, fields: list[InstanceField], sent: Any) -> ShownObject:
        declared = self._declared.get(type(instance), {})
        unmatched = dict(sent) if isinstance(sent, Mapping) else {}
        keys = {field.key for field in fields}
        misspelt = {spelling(str(key)): key for key in unmatched if key not in keys}
        shown = ShownObject(instance, declared)
        for field in fields:
            sent_key: object = field.key
            if misspelt and sent_key not in unmatched:
                sent_key = misspelt.get(spelling(field.key)) or misspelt.get(spelling(field.name))
            sent_value = unmatched.pop(sent_key, _NOT_SENT)
            item = self._show(field.value, sent_value)
            is_default = sent_value is _NOT_SENT or (sent_value is None and item is not None)
            may_mean_null = isinstance(sent_value, str) and sent_value in _MAY_MEAN_NULL
            if is_default or (may_mean_null and item != sent_value):
                shown.unsent.add(field.name)
            is_credential = is_default and _is_credential(field, declared.get(field.name))
            # A pydantic model tells unset from None, so null would look like erasing the field.
            is_unset = item is None and not field.was_given
            if is_credential or is_unset or item is _NO_JSON_FORM:
                shown.left_out[field.key] = _or_null(item)
            else:
                shown[well_formed(field.key)] = item
                if is_default and field.is_input:
                    shown.defaults.add(field.key)
        for key, item in unmatched.items():  # an InitVar, or a key that a hook reads
            place = shown if self._is_read(key, instance, declared) else shown.left_out
            place.setdefault(self._key_text(key), self.as_sent(item))
        return shown

    def _is_read(self, key: Any, instance: object, declared: dict[str, Field]) -> bool:
        """Whether a key that was sent can have had any effect."""
        if self._values_are_complete:
            return False
        if not self._drops_unknown_keys:
            return True  # an unknown key would have been refused
        if instance is None and self._parameters.sees_raw_arguments:
            return True
        if instance is not None and not declared:
            return True  # a pydantic model whose own validators read its input
        return any(spelling(field.key) == spelling(str(key)) for field in declared.values())

    def _show_dict(self, value: dict[Any, Any], sent: Any) -> Any:
        sent_items = sent if isinstance(sent, Mapping) else {}
        shown = {}
        for key, item in value.items():
            text = self._key_text(key)
            shown[text] = _or_null(self._show(item, sent_items.get(text, _NOT_SENT)))
        return shown

    def _show_items(self, items: Any, sent: Any) -> Any:
        sent = as_structure(sent)
        is_set = isinstance(items, set | frozenset)
        if not is_set and isinstance(sent, list | tuple) and len(sent) == len(items):
            return [_or_null(self._show(*pair)) for pair in zip(items, sent, strict=True)]
        # These items cannot be paired with what was sent for them.
        forms = [self._show(item, _NOT_SENT) for item in items]
        shown = [_or_null(form) for form in forms]
        if is_set:
            shown = ShownSet(sorted(shown, key=sort_key))
        if not isinstance(sent, list):
            return shown
        hides_input = not _keys_in(sent) <= _keys_in(shown)
        if hides_input or any(form is _NO_JSON_FORM for form in forms):
            return ShownWithSource(items=shown, made_from=self.as_sent(sent))
        return shown

    def _show_leaf(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int):
            return value
        if type(value) is str:
            return well_formed(value)
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else _NO_JSON_FORM
        if isinstance(value, Iterator):  # showing it would use it up
            return _NO_JSON_FORM
        if hasattr(value, "get_secret_value"):
            return MaskedSecret("**********" if value.get_secret_value() else "")
        return self.as_result(value, otherwise=_NO_JSON_FORM)

    def as_result(self, value: Any, otherwise: Any) -> Any:
        """The JSON that a value would have as a result."""
        try:
            return self._encoder.to_json(value)
        except ResultError:
            return otherwise

    def as_sent(self, sent: Any, *, for_resuming: bool = False) -> Any:
        """What was sent, as JSON. A live object among it becomes its constructor's arguments.

        `for_resuming` unmasks secrets. It also changes how an object with no JSON form is given:
        as null, and not as the name of its class, so that the call cannot resume.
        """
        if type(sent) in SCALARS and (leaf := self._show_leaf(sent)) is not _NO_JSON_FORM:
            return leaf
        sent = without_root_model(sent)
        if type(sent) is msgspec.Raw:
            sent = parse(sent, True)
        if for_resuming and hasattr(sent, "get_secret_value"):
            sent = sent.get_secret_value()
        sent = self._as_mapping(sent)
        if isinstance(sent, Mapping):
            return {
                self._key_text(key): self.as_sent(item, for_resuming=for_resuming)
                for key, item in sent.items()
            }
        if isinstance(sent, _COLLECTIONS):
            return [self.as_sent(item, for_resuming=for_resuming) for item in sent]
        if for_resuming and isinstance(sent, float) and hasattr(sent, "text"):
            return msgspec.Raw(sent.text)  # a number from JSON text, with all its digits
        shown = self._show_leaf(sent)
        if shown is _NO_JSON_FORM:
            return None if for_resuming else f"<{type(sent).__name__}>"
        return shown

    def _as_mapping(self, sent: Any) -> Any:
        """For a live instance, its constructor's arguments. Anything else is left as it is."""
        fields = None if type(sent) is dict else self._fields_of(sent)
        if fields is None:
            return sent
        return {field.key: field.value for field in fields if field.is_input and field.was_given}

    def _fields_of(self, value: Any) -> list[InstanceField] | None:
        """The fields of an instance under the model's names for them; None for other values."""
        fields = fields_of(value)
        if fields is None:
            return None
        declared = self._declared.get(type(value), {})
        for at, field in enumerate(fields):
            if field.name in declared and declared[field.name].key != field.key:
                fields[at] = field._replace(key=declared[field.name].key)
        return fields

    def _key_text(self, key: Any) -> str:
        """A key as JSON spells it."""
        shown = _or_null(self._show_leaf(key))
        return shown if isinstance(shown, str) else to_text(shown)


class FirstReleaseSnapshots(Snapshots):
    """Shows arguments as version 0.1.0 stored them: through `enc_hook`, before any bind hook."""

    def of_values(self, values: Values, sent: Mapping[Any, Any]) -> ShownObject:
        unbound = list(values)
        for at, field in enumerate(self._parameters.record.fields):
            if field.has_bind_hook:
                unbound[at] = OMITTED
        return super().of_values(unbound, sent)


class SerializedSnapshots(FirstReleaseSnapshots):
    """Also shows each object as its own serializers write it, as version 0.1.0 did."""

    def _show(self, value: Any, sent: Any) -> Any:
        shown = super()._show(value, sent)
        has_serializers = hasattr(value, "__pydantic_serializer__")
        return self.as_result(value, otherwise=shown) if has_serializers else shown


def _is_credential(field: InstanceField, declared: Field | None) -> bool:
    """Whether a value that was not sent is the application's own credential."""
    if type(field.value) is not str or not looks_like_credential(field.name, field.value):
        return False
    if declared is None:
        return True
    if isinstance(unwrapped(declared.node), Choice):
        return False  # the schema lists it anyway
    # If the value differs from the declared default, the constructor computed it, so show it.
    return not any(
        type(default) is str and default not in ("", field.value)
        for default in (declared.default, declared.shown_default)
    )


def as_structure(sent: Any) -> Any:
    """What was sent for an object or an array, decoded if it came inside a string."""
    if isinstance(sent, str | msgspec.Raw):
        try:
            return as_structure(parse(sent, True))
        except ValueError:
            pass
    return sent


def plain_json(shown: Any) -> Any:
    """A copy of what is shown, in plain dicts, lists and scalars."""
    return msgspec.to_builtins(shown, enc_hook=_as_base_class)


def to_text(shown: Any) -> str:
    return msgspec.json.encode(shown, enc_hook=_as_base_class).decode()


def sort_key(shown: Any) -> bytes:
    return msgspec.json.encode(shown, enc_hook=_as_base_class, order="sorted")


def _as_base_class(value: str | float) -> str | float:
    return str(value) if isinstance(value, str) else float(value)


def _or_null(shown: Any) -> Any:
    return None if shown is _NO_JSON_FORM else shown


def _keys_in(value: Any) -> set[str]:
    """Every key at any depth, shown or deliberately left out, without case or separators."""
    if isinstance(value, ShownObject):
        value = value | value.left_out
    if isinstance(value, dict):
        return {spelling(str(key)) for key in value} | _keys_in(list(value.values()))
    return set().union(*map(_keys_in, value)) if isinstance(value, list) else set()
