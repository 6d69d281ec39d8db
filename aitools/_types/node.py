"""What every node of the type model can do."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import msgspec

from .._core.conversion_options import Schema
from .._core.errors import ArgumentError
from .._core.faults import Fault, clip, found
from .._core.json import SCALARS, Number, parse
from .._core.lazy import cached_property
from .._core.source import Source
from .._results.simplify import simplify

MISFIT: Any = object()
"""What `take` and `mend` return for a value that is not this node's kind of thing at all."""

REJECTIONS = (ValueError, TypeError, AssertionError)
"""What a constructor or validator raises to refuse a value. Anything else is its own bug."""

_JSON_CLASSES = SCALARS | {dict, list, Number}


class Invalid(Exception):
    """A value's faults, with paths relative to it."""

    def __init__(self, faults: list[Fault]) -> None:
        self.faults = faults


class Tier(enum.IntEnum):
    """When several members of a union fit a value, the lowest tier gets it."""

    CHOICE = enum.auto()
    INTEGER = enum.auto()
    NUMBER = enum.auto()
    DATE = enum.auto()
    FORMATTED = enum.auto()
    STRING = enum.auto()
    FROM_STRING = enum.auto()
    RECORD = enum.auto()
    TUPLE = enum.auto()
    COLLECTION = enum.auto()
    ANYTHING = enum.auto()


class Walk:
    """The rules and the memory of one careful reading of a call's arguments."""

    __slots__ = ("_exact", "drop", "enc_hook", "memo", "repair", "round_trip")

    def __init__(
        self,
        repair: bool = False,
        drop: bool = False,
        round_trip: bool = False,
        enc_hook: Callable[[Any], Any] | None = None,
    ) -> None:
        self.repair = repair
        self.drop = drop
        self.round_trip = round_trip
        self.enc_hook = enc_hook
        # By id, with the value kept alive. Without it, nested unions take exponential time.
        self.memo: dict[Any, tuple[Any, Any]] = {}
        self._exact: Walk | None = None

    @property
    def exact(self) -> Walk:
        """A walk that takes only what already fits."""
        if not (self.repair or self.drop or self.round_trip):
            return self
        if self._exact is None:
            self._exact = Walk()
        return self._exact

    def decoded(self, text: Any) -> Any:
        """The JSON value that a string or a `Raw` holds, else `MISFIT`."""
        if id(text) not in self.memo:
            try:
                self.memo[id(text)] = text, parse(text, self.repair)
            except ValueError:
                self.memo[id(text)] = text, MISFIT
        return self.memo[id(text)][1]

    def as_json(self, value: Any) -> Any:
        """One level of the round trip, so that NaN and live objects further in are not lost."""
        if type(value) is msgspec.Raw:
            return self.decoded(value)
        # Bytes would turn into base64, which is not the text that anyone meant.
        if not self.round_trip or isinstance(value, bytes | bytearray | memoryview):
            return MISFIT
        try:
            simple = MISFIT if isinstance(value, Iterator) else simplify(value, self.enc_hook)
        except (TypeError, ValueError):
            return MISFIT
        return list(simple) if isinstance(simple, Iterator) else simple


class Renderer(Protocol):
    """What a node needs to write its part of a schema."""

    def __call__(self, node: Node) -> Schema:
        """The schema of a child."""

    def adopt(self, schema: Schema) -> Schema:
        """A schema from elsewhere, with its `$defs` moved to the root."""

    def default(self, node: Node, value: Any) -> Any:
        """A default as JSON, or `MISFIT` if the model could not send it."""


class Node:
    """One type, in three views that agree.

    The fast path: msgspec decodes strictly to `wire`, and the expression from `build` makes the
    user's value of that. Any exception there only means "read it carefully".
    The careful path: `read` takes parsed JSON or live objects, repairs, and finds every fault.
    The schema: `refine` adjusts what msgspec says of `wire`.
    """

    wire: Any = Any
    accepts: frozenset[type] = frozenset()
    """The classes of parsed JSON that can fit; empty if any can."""
    children: Sequence[Node] = ()
    tier = Tier.ANYTHING
    expected = "any JSON value"
    nullable = False
    is_key = False
    is_drafted = False
    """Whether `refine` starts from msgspec's schema of a wire type made for this node."""
    needs_text = False
    """Whether the fast path is right only when it decodes this node straight from JSON text."""
    has_foreign_objects = False
    """Whether its schema has objects that something else reads, without repair."""
    runs_user_code = False
    """Whether a constructor, a validator or a hook has a say in the value."""
    recursive_name: str | None = None

    @property
    def wire_is_exact(self) -> bool:
        """Whether msgspec, given `wire`, enforces all that this node adds to the schema."""
        return self.wire is not Any

    def build(self, value: str, source: Source) -> str:
        """An expression for the user's value, given the name of the decoded wire value."""
        return value

    def build_each(self, values: str, source: Source) -> str:
        """The same for a list of wire values."""
        item = source.variable()
        return f"[{self.build(item, source)} for {item} in {values}]"

    def is_json(self) -> bool:
        """Whether `to_builtins` of the wire value, which is done in C, is the user's value."""
        return False

    def take(self, value: Any, walk: Walk) -> Any:
        """The user's value if `value` fits as it is. Raises `Invalid` for faults inside it."""
        raise NotImplementedError

    def mend(self, value: Any, walk: Walk) -> Any:
        """Repair a value that does not fit. For every type: JSON sent inside a string."""
        decoded = walk.decoded(value) if type(value) is str else MISFIT
        if decoded is MISFIT or type(decoded) is str:
            return MISFIT
        result = self.take(decoded, walk)
        return self.mend(decoded, walk) if result is MISFIT else result

    def refine(self, schema: Schema, render: Renderer) -> Schema:
        """This node's schema, given msgspec's for its wire type."""
        return schema

    def read(self, value: Any, walk: Walk) -> Any:
        """The user's value. Raises `Invalid`."""
        result = self.take(value, walk)
        if result is MISFIT and type(value) not in _JSON_CLASSES:
            if (simple := walk.as_json(value)) is not MISFIT:
                return self.read(simple, walk)
        elif result is MISFIT and walk.repair:
            result = self.mend(value, walk)
        if result is MISFIT:
            raise Invalid([self.misfit(value)])
        return result

    def misfit(self, value: Any) -> Fault:
        return Fault("invalid", (), self.expected, found(value))

    @property
    def rank(self) -> tuple[Any, ...]:
        """The order of preference in a union, which must not depend on the declared order."""
        return self.tier, len(self.children), [child.rank for child in self.children], self.expected

    @cached_property
    def is_plain(self) -> bool:
        """Whether the wire value is already the user's value."""
        return self.build("x", Source()) == "x"

    @cached_property
    def load(self) -> Callable[[Any], Any]:
        """The fast path for a value that msgspec has parsed without a type."""
        if any(node.needs_text for node in self.descendants()):
            return decline
        source = Source(convert=msgspec.convert, wire=self.wire, Misfit=Misfit)
        text = _LOAD.format(built=self.build("value", source), options=self.convert_options)
        return source.define(text, "load")  # type: ignore[no-any-return]

    @cached_property
    def convert_options(self) -> str:
        """The keywords that `msgspec.convert` needs for this type, as code. They cost time."""
        return ", str_keys=True" * any(node.is_key for node in self.descendants())

    def descendants(self) -> list[Node]:
        """This node and every node under it, once each."""
        nodes: list[Node] = [self]
        seen = {self}
        for node in nodes:
            fresh = [child for child in dict.fromkeys(node.children) if child not in seen]
            seen.update(fresh)
            nodes += fresh
        return nodes


class Misfit(Exception):
    """From `load`: the value is not of the node's wire type, and nothing has been built."""

    def __init__(self, value: object) -> None:
        self.value = value


_LOAD = """\
def load(parsed):
    try:
        value = convert(parsed, wire{options})
    except ValueError:
        raise Misfit(parsed) from None
    return {built}
"""


def decline(value: object) -> Any:
    """Leave the fast path."""
    raise LookupError


def construct(make: Callable[[Any], Any], value: Any) -> Any:
    """Run the user's constructor or validator, turning its refusal into faults."""
    try:
        return make(value)
    except ArgumentError as error:
        raise Invalid([*error.faults] or [Fault("invalid", detail=str(error))]) from error
    except REJECTIONS as error:
        if type(error).__module__.startswith("pydantic_core"):
            raise Invalid(_pydantic_faults(error, value)) from error
        # attrs passes the attribute and the value after the message.
        message = error.args[0] if error.args and isinstance(error.args[0], str) else "not accepted"
        raise Invalid([Fault("invalid", detail=clip(message, 300))]) from error


def _pydantic_faults(error: Any, given: Any) -> list[Fault]:
    if not hasattr(error, "errors"):
        return [Fault("invalid", detail=clip(str(error), 300))]
    faults = []
    for item in error.errors(include_url=False, include_input=False)[:20]:
        # pydantic's path also names the members of unions; keep the steps that the model sent.
        path, inside = [], given
        for step in item["loc"]:
            if step in (
                range(len(inside))
                if type(inside) is list
                else inside
                if type(inside) is dict
                else ()
            ):
                path.append(step)
                inside = inside[step]
        path += item["loc"][-1:] if item["type"] == "missing" else []
        message = item["msg"].removeprefix("Value error, ").partition(" or instance of ")[0]
        faults.append(Fault("invalid", tuple(path), detail=clip(message, 300)))
    return faults
