"""Hypothesis strategies for types, each with a strategy for its values."""

import dataclasses
import enum
import itertools
from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Optional, Union
from uuid import UUID

import attrs
import msgspec
import pydantic
from hypothesis import strategies as st
from typing_extensions import TypedDict

from tests.support import NO_DEFAULT


class Side(enum.Enum):
    PORT = "port"
    AFT = "aft"


TEXT = st.text(max_size=6) | st.sampled_from(
    ["7", "null", "true", "[1]", "{}", "AFT", "1.10", "None", "True"]
)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | FLOATS | TEXT,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "b", "type", "A"]), inner)
    ),
    max_leaves=6,
)
LEAVES = [
    (int, st.integers()),
    (float, FLOATS),
    (str, TEXT),
    (bool, st.booleans()),
    (Decimal, st.decimals(allow_nan=False, allow_infinity=False)),
    (date, st.dates()),
    (datetime, st.datetimes()),
    (time, st.times().map(lambda value: value.replace(fold=0))),
    (UUID, st.uuids()),
    (Side, st.sampled_from(Side)),
    (Literal["x", 2, True], st.sampled_from(["x", 2, True])),
    (Annotated[int, msgspec.Meta(ge=0, lt=9)], st.integers(0, 8)),
    (Annotated[str, msgspec.Meta(max_length=3)], st.text(max_size=3)),
    (Union[int, str], st.integers() | TEXT),
    (Union[date, datetime], st.dates() | st.datetimes()),
    (Union[float, tuple[float, float]], FLOATS | st.tuples(FLOATS, FLOATS)),
    (
        Union[Annotated[str, msgspec.Meta(max_length=3)], tuple[int, bool]],
        st.text(max_size=3) | st.tuples(st.integers(), st.booleans()),
    ),
    (Annotated[Decimal, pydantic.Field(ge=0)], st.decimals(0, 99, places=2)),
    (Annotated[float, pydantic.Field(gt=0)], st.floats(1, 9)),
    (Annotated[str, pydantic.Field(pattern="^a")], TEXT.map("a".__add__)),
    (Union[Decimal, list[int]], st.decimals(0, 99, places=2) | st.lists(st.integers(), max_size=2)),
    (set[int], st.sets(st.integers(), max_size=3)),
    (Any, JSON),
]
_names = (f"Generated{n}" for n in itertools.count())


@st.composite
def records(draw, inner, keys=("a", "b", "type")):
    kinds = dict(zip(keys, draw(st.lists(inner, min_size=1, max_size=len(keys))), strict=False))
    types = {key: kind[0] for key, kind in kinds.items()}
    values = st.fixed_dictionaries({key: kind[1] for key, kind in kinds.items()})
    style = draw(
        st.sampled_from(["dataclass", "struct", "attrs", "model", "model", "dict", "tuple"])
    )
    # pydantic knows neither Structs nor attrs classes, so whatever holds one says so in its name.
    is_foreign = style in ("struct", "attrs") or "Foreign" in repr(types)
    name = next(_names) + "Foreign" * is_foreign
    if style == "dict":
        return TypedDict(name, types | {"maybe": NotRequired[int]}), values
    if style == "tuple" and keys[0] == "a":
        cls = NamedTuple(name, list(types.items()))
    elif style == "struct":
        cls = msgspec.defstruct(name, [*types.items(), ("maybe", int, 1)])
    elif style == "attrs":
        cls = attrs.make_class(name, {key: attrs.field(type=kind) for key, kind in types.items()})
    elif style == "model" and not is_foreign:
        cls = pydantic.create_model(name, **types, maybe=(int, 1))
    else:
        cls = dataclasses.make_dataclass(name, [*types.items(), ("maybe", int, 1)])
    return cls, values.map(lambda fields: cls(**fields))


def _compounds(inner):
    return st.one_of(
        inner.map(lambda k: (list[k[0]], st.lists(k[1], max_size=3))),
        inner.map(lambda k: (list[k[0]], k[1].map(lambda item: [item] * 33))),
        inner.map(lambda k: (Optional[k[0]], st.none() | k[1])),
        inner.map(lambda k: (dict[str, k[0]], st.dictionaries(TEXT, k[1], max_size=2))),
        inner.map(
            lambda k: (dict[int, k[0]], st.dictionaries(st.integers(-9, 9), k[1], max_size=2))
        ),
        st.tuples(inner, inner).map(
            lambda k: (tuple[k[0][0], k[1][0]], st.tuples(k[0][1], k[1][1]))
        ),
        records(inner),
        records(inner),
        st.tuples(records(inner), records(inner, ("c", "b"))).map(
            lambda k: (Union[k[0][0], k[1][0]], k[0][1] | k[1][1])
        ),
    )


KINDS = st.recursive(st.sampled_from(LEAVES), _compounds, max_leaves=5)


@st.composite
def signatures(draw):
    """Parameters as `tool_of` takes them, and a value for each."""
    kinds = dict(
        zip(("a", "b", "type"), draw(st.lists(KINDS, min_size=1, max_size=3)), strict=False)
    )
    parameters = {
        name: (annotation, draw(values) if draw(st.booleans()) else NO_DEFAULT)
        for name, (annotation, values) in kinds.items()
    }
    return parameters, {name: draw(values) for name, (_, values) in kinds.items()}


def encoded(value):
    """JSON for a generated value."""
    return msgspec.json.encode(value, enc_hook=lambda model: dict(model))
