"""A tool that another process can import."""

from collections.abc import Iterator

import pydantic


class Price(pydantic.BaseModel):
    cents: int

    @pydantic.field_serializer("cents")
    def in_units(self, cents):
        return cents / 100


class StoredPrice(Price):
    margin: int


def prices() -> Iterator[Price]:
    yield StoredPrice(cents=250, margin=90)
