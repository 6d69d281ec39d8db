"""Tools that look something up: the weather, the web, a store of documents."""

from dataclasses import dataclass
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from benchmarks.contest import Case


class Filters(TypedDict):
    source: NotRequired[Literal["wiki", "mail", "drive"]]
    year: NotRequired[int]
    owners: NotRequired[list[str]]


@dataclass
class Passage:
    id: str
    score: float
    text: str
    metadata: dict[str, Any]


_SENTENCE = "The ferry leaves the north quay at seven, and in winter it waits for the first train. "
HITS = [
    {
        "title": f"Ferry times \N{EN DASH} route {n}",
        "url": f"https://example.com/ferries/{n}",
        "snippet": f"Route {n}. {_SENTENCE * 2}",
        "score": 1 / (n + 1),
    }
    for n in range(10)
]
PAGE = "".join(
    f"## {n}\n渡し船は七時に北の桟橋を出ます。Ferja går fra nordkaia. {_SENTENCE}\n"
    for n in range(100)
)
PASSAGES = [
    Passage(f"doc-{n}", 0.91 - n / 50, f"{n}. {_SENTENCE * 6}", {"source": "wiki", "page": n})
    for n in range(5)
]
PLACE = {"name": "Tromsø", "country": "NO", "position": {"lat": 69.6492, "lon": 18.9553}}
SUGGESTIONS = [f"ferry times route {n}" for n in range(8)]


def forecast(city: str, days: int = 1) -> dict:
    """Get the weather forecast."""
    # The README's example as it stands, so this one builds its result.
    return {"city": city, "highs": [3.5] * days}


async def web_search(
    query: str, count: int = 10, recency: Literal["day", "week", "year"] | None = None
) -> list[dict]:
    """Search the web."""
    return HITS


async def fetch_page(url: str, format: Literal["markdown", "html"] = "markdown") -> str:
    """Read a web page."""
    return PAGE


def retrieve(query: str, top_k: int = 5, filters: Filters | None = None) -> list[Passage]:
    """Find the passages that are nearest in meaning."""
    return PASSAGES


def geocode(place: str) -> dict:
    """Find where a place is."""
    return PLACE


def suggest(prefix: str, limit: int = 8) -> list[str]:
    """Complete a query."""
    return SUGGESTIONS


def translate(text: str, to: Literal["en", "de", "ja", "no"]) -> str:
    """Translate a sentence."""
    return "渡し船は何時に出ますか。"


def current_time() -> str:
    """Get the time."""
    return "2025-03-03T09:00:00Z"


_FILTERS = {"source": "wiki", "owners": ["ann", "bo"]}

CASES = [
    Case(forecast, {"city": "Oslo", "days": 2}, "a small dict with a list"),
    Case(forecast, {"city": "Oslo", "days": "2"}, "a quoted number"),
    Case(web_search, {"query": "ferry times in winter", "recency": "year"}, "10 flat dicts out"),
    Case(fetch_page, {"url": "https://example.com/ferries/1"}, "16 kB of non-ASCII text out"),
    Case(retrieve, {"query": "winter ferries", "filters": _FILTERS}, "5 passages with metadata"),
    Case(geocode, {"place": "Tromsø"}, "a dict in a dict"),
    Case(suggest, {"prefix": "ferry t"}, "8 strings out"),
    Case(translate, {"text": "Når går ferja?", "to": "ja"}, "short non-ASCII text"),
    Case(current_time, {}, "no arguments"),
]
