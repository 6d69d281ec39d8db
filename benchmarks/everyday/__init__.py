"""Tools like those that people really write, one field of work to a file.

Each returns data that was built beforehand, so that the tool layer is what is timed.
"""

from collections.abc import Iterator

from benchmarks.contest import Case, from_text_and_dict
from benchmarks.peers import MISSING
from benchmarks.timing import PYDANTIC, Row, Timer


def cases() -> list[Case]:
    if PYDANTIC in MISSING:
        return []
    from benchmarks.everyday import coding, database, saas, search

    return search.CASES + coding.CASES + database.CASES + saas.CASES


def everyday(timer: Timer) -> Iterator[Row]:
    """Everyday tools, from JSON text and from a dict"""
    yield from from_text_and_dict(timer, cases())
