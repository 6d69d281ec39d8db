"""Replay the Berkeley Function Calling Leaderboard: `python -m benchmarks.bfcl FOLDER`.

The data is by the Gorilla team at UC Berkeley (Apache-2.0), and is not part of this project.
FOLDER holds `BFCL_v4_*.json` and `possible_answer/`.
"""

import inspect
import json
import keyword
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from jsonschema import Draft202012Validator

from aitools import AIFunction, Alias, ToolRegistry

_SCALARS = {"string": str, "integer": int, "float": float, "boolean": bool, "any": Any}
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
_ABSENT = object()


def annotation_of(schema: dict[str, Any]) -> Any:
    kind = schema.get("type", "any")
    if kind in ("array", "tuple"):
        item = annotation_of(schema.get("items", {}))
        annotation = list[item] if kind == "array" else tuple[item, ...]
    elif kind == "dict" and schema.get("properties"):
        required = schema.get("required", ())
        fields = {key: annotation_of(item) for key, item in schema["properties"].items()}
        annotation = TypedDict(
            "Nested", {k: v if k in required else NotRequired[v] for k, v in fields.items()}
        )
    elif "enum" in schema:
        annotation = Literal[tuple(schema["enum"])]
    else:
        annotation = dict[str, Any] if kind == "dict" else _SCALARS[kind]
    return Annotated[annotation, schema["description"]] if "description" in schema else annotation


def tool_of(published: dict[str, Any]) -> AIFunction:
    """A tool with the published signature, which returns the arguments that it got."""
    schema, keys, parameters = published["parameters"], {}, []
    for at, (key, item) in enumerate(schema["properties"].items()):
        name = key if key.isidentifier() and not keyword.iskeyword(key) else f"p{at}"
        keys[name] = key
        default = inspect.Parameter.empty if key in schema.get("required", ()) else _ABSENT
        annotation = Annotated[annotation_of(item), Alias(key)]
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
            )
        )

    def function(**received: Any) -> dict[str, Any]:
        return {keys[name]: value for name, value in received.items() if value is not _ABSENT}

    function.__signature__ = inspect.Signature(parameters)
    return AIFunction(function, name=published["name"], description=published["description"])


def standard(schema: dict[str, Any]) -> dict[str, Any]:
    """A published schema as JSON Schema, to judge an answer without aitools."""
    kind = schema.get("type", "any")
    node = {key: schema[key] for key in ("enum", "required") if key in schema}
    if kind != "any":
        node["type"] = _JSON_TYPES.get(kind, kind)
    if "items" in schema:
        node["items"] = standard(schema["items"])
    if schema.get("properties"):
        node["properties"] = {key: standard(item) for key, item in schema["properties"].items()}
        node["additionalProperties"] = False
    return node


def first_answer(value: Any) -> Any:
    """In an answer every key lists its acceptable values; an empty string means "left out"."""
    if isinstance(value, list):
        return [first_answer(item) for item in value]
    if not isinstance(value, dict):
        return value
    options = {
        key: [v for v in (vs if isinstance(vs, list) else [vs]) if v != ""]
        for key, vs in value.items()
    }
    return {key: first_answer(values[0]) for key, values in options.items() if values}


def rows_of(file: Path) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    def lines(path: Path) -> list[Any]:
        return [
            json.loads(line) for line in path.read_text("utf-8-sig").splitlines() if line.strip()
        ]

    answers = {
        row["id"]: row["ground_truth"] for row in lines(file.parent / "possible_answer" / file.name)
    }
    return ((row, answers[row["id"]]) for row in lines(file))


def replay(file: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for row, answers in rows_of(file):
        published = {function["name"]: function for function in row["function"]}
        registry = ToolRegistry(map(tool_of, published.values()))
        counts["functions"] += len(registry)
        for name, options in (pair for answer in answers for pair in answer.items()):
            clean, schema = first_answer(options), published[name]["parameters"]
            if not Draft202012Validator(standard(schema)).is_valid(clean):
                counts["answers that contradict their schema"] += 1
                continue
            counts["answers that fit"] += 1
            stringified = {
                key: v if isinstance(v, str) else json.dumps(v) for key, v in clean.items()
            }
            for form, sent in (("clean", clean), ("stringified", stringified)):
                results = [registry.call(name, given) for given in (json.dumps(sent), sent)]
                if all(result.value == clean for result in results):
                    counts[f"unchanged, {form}"] += 1
                else:
                    counts["changed or refused"] += 1
                    print(f"{row['id']} {form}: sent {sent}, got {results[0].text}")
    return counts


def search_recall(file: Path) -> str:
    rows = list(rows_of(file))
    published = {function["name"]: function for row, _ in rows for function in row["function"]}
    registry, hits = ToolRegistry(map(tool_of, published.values())), Counter[int]()
    for row, answers in rows:
        found = [tool.name for tool in registry.search(row["question"][0][-1]["content"], 5)]
        hits.update(n for n in (1, 5) if next(iter(answers[0])) in found[:n])
    return (
        f"search, {len(registry)} tools, {len(rows)} questions: the right tool is first for "
        f"{hits[1] / len(rows):.1%}, among the first five for {hits[5] / len(rows):.1%}"
    )


def main(arguments: list[str]) -> int:
    files = sorted(Path(arguments[0]).glob("BFCL_*.json")) if len(arguments) == 1 else []
    if not files:
        raise SystemExit(__doc__)
    total = sum(map(replay, files), Counter[str]())
    for label in (*total, *{"changed or refused"} - total.keys()):
        print(f"{label}: {total[label]}")
    for file in files:
        if file.stem.endswith("v4_multiple"):
            print(search_recall(file))
    return bool(total["changed or refused"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
