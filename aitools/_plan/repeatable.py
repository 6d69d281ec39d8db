"""Whether the same arguments are sure to give a tool the same values again.

Converting them twice would prove nothing: a validator that reads a balance gives the same answer
until the balance changes. So this inspects the tool's definition, and assumes that any code of the
user's may give a different value next time.
"""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Iterator
from typing import Any

from .._types.anything import ForDecHook
from .._types.classes import is_generated_or_builtin
from .._types.node import Node
from .._types.pydantic.user_code import default_factories, has_user_validators
from .._types.reading import NO_MATCH
from .._types.records import Record
from .._types.wrappers import Converted
from .plan import Plan
from .snapshot import ShownObject, Snapshots

_FIXED_FACTORIES = (None, dataclasses.MISSING, list, dict, set, frozenset, tuple, str, int)
_LIBRARIES = {*sys.stdlib_module_names, "attr", "msgspec", "numpy", "pydantic"}
_BUILDING_METHODS = (
    "__new__",
    "__init__",
    "__post_init__",
    "__attrs_pre_init__",
    "__attrs_post_init__",
)


def converts_with_user_code(plan: Plan) -> bool:
    """Whether a validator, a constructor or a hook of the user's may change a value."""
    if plan.declared is not None:
        return plan.declared.convert is not None
    record = plan.parameters.record
    if any(field.has_bind_hook for field in record.fields):
        return True
    return any(map(_runs_user_code, record.descendants()))


def _runs_user_code(node: Node) -> bool:
    if isinstance(node, ForDecHook) or has_user_validators(node):
        return True
    if not isinstance(node, Record | Converted):
        return False
    if node.cls is None:
        # Without a class, a `Converted` is a validator and a `Record` is a TypedDict.
        return isinstance(node, Converted)
    if any(item.converter for item in getattr(node.cls, "__attrs_attrs__", ())):
        return True
    methods = [getattr(node.cls, name, None) for name in _BUILDING_METHODS]
    return any(map(_is_written_by_user, methods))


def _is_written_by_user(method: Any) -> bool:
    if is_generated_or_builtin(method):
        return False
    module = method.__globals__.get("__name__", "")
    return module.partition(".")[0] not in _LIBRARIES and not module.startswith("namedtuple_")


def keys_with_new_defaults(plan: Plan, arguments: Any) -> list[str]:
    """The parameters in which these arguments leave a value to a factory, such as `uuid4`."""
    record, sent = plan.parameters.record, plan.reader.parse(arguments)
    snapshots = Snapshots(plan.parameters, plan.serializer.unknown_keys == "ignore")
    shown = snapshots.of_values(plan.read(arguments), sent)
    left_to_factories = shown.unsent & _fields_with_factories(record)
    return [
        field.key
        for field in record.fields
        if field.name in left_to_factories
        or any(map(_took_a_new_default, _objects_in(shown.get(field.key))))
        or any(map(_is_dict_with_factories, field.node.descendants()))
    ]


def _fields_with_factories(record: Record) -> set[str]:
    return {
        field.name
        for field in record.fields
        if field.factory not in _FIXED_FACTORIES and field.shown_default is NO_MATCH
    }


def _is_dict_with_factories(node: Node) -> bool:
    """Whether this is a TypedDict with factories. Its value does not show which keys were sent."""
    return isinstance(node, Record) and node.cls is None and bool(_fields_with_factories(node))


def _objects_in(shown: Any) -> Iterator[ShownObject]:
    if isinstance(shown, ShownObject):
        yield shown
    if isinstance(shown, dict | list):
        for item in shown.values() if isinstance(shown, dict) else shown:
            yield from _objects_in(item)


def _took_a_new_default(shown: ShownObject) -> bool:
    factories = _factories_of(type(shown.instance))
    factories |= {name: field.factory for name, field in shown.declared.items() if field.factory}
    return any(factories.get(name) not in _FIXED_FACTORIES for name in shown.unsent)


def _factories_of(cls: type) -> dict[str, object]:
    """The factories that a class calls itself, by the name of their field."""
    if (factories := default_factories(cls)) is not None:
        return factories
    if dataclasses.is_dataclass(cls):
        return {item.name: item.default_factory for item in dataclasses.fields(cls)}
    attributes = getattr(cls, "__attrs_attrs__", ())
    return {item.alias: getattr(item.default, "factory", None) for item in attributes}
