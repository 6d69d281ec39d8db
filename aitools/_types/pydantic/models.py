"""pydantic models and dataclasses.

Such a class is a record like any other, so it gets the same repair and the same refusals, and
pydantic then validates the converted fields. Only a class or a field whose validators must see the
raw input is left to pydantic entirely, as a `Delegated` node.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Annotated, Any

from ..._core.conversion_options import SerializerOptions
from ..._core.errors import DefinitionError
from ..._core.lazy import cached_property
from ..._core.source import Source
from ..._signature.annotations import NotYetDefined
from ..._signature.foreign import refuse_foreign_marker
from ..anything import ANYTHING
from ..classes import ClassReader, class_docs
from ..constraints import Constrained
from ..containers import Array
from ..fields import OMITTED, REQUIRED, Field
from ..node import Node
from ..reading import NO_MATCH
from ..records import Record
from ..wrappers import Converted, Described, Nullable, Reference, unwrapped
from .core_schemas import schemas_in
from .delegated import Delegated
from .guard import guarded_validator
from .markers import alias_of, aliases_of, complete, config_of, hidden_keys, is_root_model, keys_of
from .own_init import has_model_validators, leaving_models_unbuilt, refuse_repeated_validators


class _Validators:
    """Validates one class: by its own validator, which is quicker, or by a guarded one.

    A value is *built* if aitools has already converted it. Which validator is safe depends on the
    nodes whose values are built.
    """

    def __init__(self, cls: Any, nodes: list[Node], options: SerializerOptions) -> None:
        self._cls = cls
        self._nodes = nodes
        self._options = options

    def __call__(self, converted: object) -> object:
        """Validate fields that have all been built."""
        return self._for_all_built(converted)

    @cached_property
    def _for_all_built(self) -> Callable[[Any], Any]:
        # Chosen late, when any reference among the nodes has its target.
        return self.for_built(self._nodes)

    def for_built(self, nodes: Iterable[Node]) -> Callable[[Any], Any]:
        """The validator for input in which the values of these nodes have been built."""
        if self.must_guard(nodes):
            return self._guarded
        if dataclasses.is_dataclass(self._cls):  # in strict mode its validator takes no dict
            return self._call_class
        validate: Callable[[Any], Any] = self._cls.__pydantic_validator__.validate_python
        return validate

    def _call_class(self, fields: dict[str, object]) -> object:
        return self._cls(**fields)

    def must_guard(self, built: Iterable[Node]) -> bool:
        return any(self._needs_guard(node) for each in built for node in each.descendants())

    @cached_property
    def for_list(self) -> Callable[[Any], Any]:
        """The class's own validator for each item of a list, in one call."""
        from pydantic_core import SchemaValidator, core_schema

        items = self._cls.__pydantic_core_schema__
        return SchemaValidator(core_schema.list_schema(items)).validate_python

    @cached_property
    def _guarded(self) -> Callable[[Any], Any]:
        own_inits: dict[type, Node] = {}
        for field_node in self._nodes:
            for node in field_node.descendants():
                if isinstance(node, Delegated):
                    own_inits |= node.own_inits
        own_inits.pop(self._cls, None)
        return guarded_validator(self._cls.__pydantic_core_schema__, self._options, own_inits)

    def _needs_guard(self, node: Node) -> bool:
        """Whether the class's own validator would mistreat this part of its input."""
        cls = getattr(node, "cls", None)
        if isinstance(node, Delegated):  # it would coerce values, such as true to 1
            return True
        if isinstance(node, Reference):  # it would take exponential time on unions
            return getattr(unwrapped(node), "cls", None) is None
        if isinstance(node, Record) and node.make is dict:  # it would look for aliases
            return self._has_aliased_dict_keys
        if has_model_validators(cls):
            return True  # it would run them a second time
        if isinstance(node, Record | Converted):
            return any(config_of(each).get("revalidate_instances") for each in (cls, self._cls))
        return False

    @cached_property
    def _has_aliased_dict_keys(self) -> bool:
        return any(
            part["type"] == "typed-dict-field" and "validation_alias" in part
            for part in schemas_in(self._cls.__pydantic_core_schema__)
        )


class Model(Record):
    """A record that pydantic builds."""

    make: _Validators

    def build(self, value: str, source: Source) -> str:
        writer = _InputWriter()
        fields = self.build_dict(value, source, writer.write)
        return f"{source.constant(self.make.for_built(writer.built))}({fields})"

    def build_each(self, values: str, source: Source) -> str:
        writer, item = _InputWriter(), source.variable()
        fields = self.build_dict(item, source, writer.write)
        if self.make.must_guard(writer.built):
            return super().build_each(values, source)
        return f"{source.constant(self.make.for_list)}([{fields} for {item} in {values}])"


class _InputWriter:
    """Writes the expression that the fast path hands to pydantic.

    It skips the work that pydantic will do anyway: building the nested models, and checking the
    constraints that pydantic knows.

    Attributes:
        built: The nodes whose values are handed over already converted.
    """

    def __init__(self) -> None:
        self.built: list[Node] = []

    def write(self, node: Node, value: str, source: Source) -> str:
        if isinstance(node, Model):
            return node.build_dict(value, source, self.write)
        if isinstance(node, Described) or (
            isinstance(node, Constrained) and node.pydantic_checks_too
        ):
            return self.write(node.inner, value, source)
        if isinstance(node, Nullable) and not node.is_plain:
            return f"(None if {value} is None else {self.write(node.inner, value, source)})"
        if isinstance(node, Array) and node.make is list and not node.is_plain:
            item = source.variable()
            return f"[{self.write(node.item, item, source)} for {item} in {value}]"
        self.built.append(node)
        return node.build(value, source)


class ModelReader(ClassReader):
    """Makes the node of a model or a pydantic dataclass."""

    def node(self) -> Node:
        cls, compiler = self.cls, self._compiler
        if not cls.__pydantic_complete__:
            try:
                complete(cls, compiler.resolve)
            except NameError as error:
                raise DefinitionError(f"pydantic cannot complete {cls.__name__}: {error}") from None
        # A custom `__init__` calls pydantic unguarded, so it gets only converted fields.
        has_own_init = getattr(cls, "__pydantic_custom_init__", False)
        if compiler.for_result or (_reads_raw_input(cls) and not has_own_init):
            return Delegated(cls, compiler, self._in_pydantic)
        if _has_alias_paths(cls):
            raise DefinitionError(f"{cls.__name__} cannot have both an AliasPath and an __init__")
        config = config_of(cls)
        raw = set() if has_own_init else _raw_input_fields(cls, config)
        hidden = hidden_keys(cls)
        fields = [
            self._model_field(name, info, name in raw, config.get("validate_by_alias", True))
            for name, info in cls.__pydantic_fields__.items()
            if info.init is not False and name not in hidden
        ]
        if has_own_init:
            for field in fields:
                field.node = leaving_models_unbuilt(field.node)
                refuse_repeated_validators(cls, field.node)
        make = _Validators(cls, [field.node for field in fields], compiler.options)
        if is_root_model(cls):
            return Converted(fields[0].node, make, cls)
        docs = partial(class_docs, cls, list(cls.__pydantic_fields__))
        if config.get("extra") == "allow":
            # An extra key must not reach a field by another name, unchecked.
            keys = {key for item in cls.__pydantic_fields__.items() for key in keys_of(*item)}
            return self._record_class(fields, docs, cls=cls, make=make, extra=ANYTHING, hidden=keys)
        return self._record_class(fields, docs, cls=cls, make=make)

    @property
    def _record_class(self) -> type[Record]:
        # `Model` lets an outer model build this class from a dict. That would give a custom
        # `__init__` different input on the two paths, and a strict dataclass refuses a dict.
        is_plain_model = getattr(self.cls, "__pydantic_custom_init__", True) is False
        return Model if is_plain_model else Record

    def _model_field(self, name: str, info: Any, is_raw: bool, by_alias: bool) -> Field:
        annotation: Any = Annotated[self._resolve(info.annotation, self.cls), info]
        refuse_foreign_marker(info.default)
        key = (by_alias and alias_of(info)) or name
        if is_raw:
            node: Node = Delegated(annotation, self._compiler, in_pydantic=True)
        else:
            node = self._own_or_delegated(annotation)
        if info.is_required():
            return Field(key, key, node, REQUIRED, attribute=name)
        shown = NO_MATCH if info.default_factory else info.default
        # Left out, so that pydantic applies the default and knows which fields were set.
        return Field(key, key, node, OMITTED, shown_default=shown, attribute=name)

    def _own_or_delegated(self, annotation: object) -> Node:
        try:
            return self._compiler.compile(annotation, in_pydantic=True)
        except NotYetDefined:
            raise
        except DefinitionError:  # pydantic may know a type or a constraint that we do not
            return Delegated(annotation, self._compiler, in_pydantic=True)


def _has_alias_paths(cls: Any) -> bool:
    first_aliases = [aliases_of(info)[0] for info in cls.__pydantic_fields__.values()]
    return any(not isinstance(alias, str | None) for alias in first_aliases)


def _reads_raw_input(cls: Any) -> bool:
    """Whether a model's validators or aliases need the input as it was sent."""
    validators = cls.__pydantic_decorators__
    return (
        any(item.info.mode != "after" for item in validators.model_validators.values())
        or any(item.info.mode == "before" for item in validators.root_validators.values())
        or _has_alias_paths(cls)
    )


def _raw_input_fields(cls: Any, config: Mapping[str, Any]) -> set[str]:
    """The fields that pydantic changes before it checks them."""
    decorators, fields = cls.__pydantic_decorators__, cls.__pydantic_fields__
    validators = [*decorators.field_validators.values(), *decorators.validators.values()]
    names = {name for item in validators if item.info.mode != "after" for name in item.info.fields}
    if config.get("str_strip_whitespace"):
        names |= {name for name, info in fields.items() if info.metadata}
    return set(fields) if "*" in names else names
