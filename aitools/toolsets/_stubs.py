"""Tools as Python stubs, for the model to read and for the type checker."""

from __future__ import annotations

import builtins
import json
import keyword
import re
from collections.abc import Container
from typing import Any

from aitools import AIFunctionDeclaration
from aitools._tools.toolsets import key_of_step

from ._class_names import class_names

IMPORTS = "from typing import Any, Literal, NotRequired, TypedDict\n"
_RESERVED = {*dir(builtins), *keyword.kwlist, *re.findall(r"\w+", IMPORTS), "asyncio"}
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
# Schema keywords that a Python type cannot express. They are written as comments.
_LIMITS = (
    *("format", "pattern", "minLength", "maxLength", "minItems", "maxItems", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)
_MAX_DEPTH = 12


def identifier(text: str, taken: Container[str]) -> str:
    """A Python name that is like this text, and is not taken."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_") or "x"
    if name[0].isdigit():
        name = f"x{name}"
    while name in taken or keyword.iskeyword(name):
        name += "_"
    return name


def is_free_name(name: str) -> bool:
    """Whether this is a valid function name that shadows nothing that a script needs."""
    return name not in _RESERVED and identifier(name, ()) == name


def function_names(tool_names: list[str]) -> dict[str, str]:
    """The name that a script calls each tool by."""
    names = {name: name for name in tool_names if is_free_name(name)}
    taken = _RESERVED | set(names)
    for name in sorted(set(tool_names) - set(names)):  # so that every process names them alike
        names[name] = identifier(name, taken)
        taken.add(names[name])
    return names


def parameter_keys(schema: dict[str, Any]) -> dict[str, str]:
    """For each Python parameter, the key that it stands for. The required ones come first."""
    required = schema.get("required", ())
    keys: dict[str, str] = {}
    properties = schema.get("properties", {})
    for key in sorted(properties, key=lambda key: key not in required):
        is_usable = key.isidentifier() and key.isascii() and not keyword.iskeyword(key)
        keys[key if is_usable else identifier(key, properties.keys() | keys.keys())] = key
    return keys


class Stubs:
    """The stubs of some tools, which share the classes that they have in common.

    Args:
        max_depth: Values that are nested deeper than this are `Any`.

    Attributes:
        classes: The source of each class, by name.
    """

    def __init__(self, max_depth: int = _MAX_DEPTH) -> None:
        self.classes: dict[str, str] = {}
        self._functions: dict[str, str] = {}
        self._max_depth = max_depth
        self._names_by_fields: dict[str, str] = {}
        self._root: dict[str, Any] = {}
        self._references: dict[str, str] = {}
        self._class_names: dict[frozenset[str], str] = {}

    def __str__(self) -> str:
        return "\n".join([*self.classes.values(), *self._functions.values()])

    def add(self, name: str, tool: AIFunctionDeclaration) -> None:
        """Add a tool, as the function `name`."""
        schema = tool.lean_json_schema
        self._root, self._references, self._class_names = schema, {}, {}
        parameters, notes = [], []
        for parameter, key in parameter_keys(schema).items():
            member = schema["properties"][key]
            declared = f"{parameter}: {self._type(member, key, 1)}"
            if key not in schema.get("required", ()):
                declared += f" = {_default(member)}"
            parameters.append(declared)
            if note := _note(member):
                notes.append(f"{parameter}: {note}")
        if schema.get("additionalProperties", "properties" not in schema) is not False:
            parameters.append(f"**{identifier('others', parameter_keys(schema))}: Any")

        returned = tool.return_json_schema or {}
        self._root, self._references, self._class_names = returned, {}, class_names(tool)
        returns = self._type(returned, f"{name}_result", 0)
        if note := _note(returned):
            notes.append(f"Returns: {note}")
        lines = [*tool.description_with_examples.splitlines(), *notes]
        body = "".join(f"\n    # {_one_line(line)}" for line in lines if line.strip())
        self._functions[name] = f"async def {name}({', '.join(parameters)}) -> {returns}: ...{body}"

    def _type(self, schema: Any, hint: str, depth: int) -> str:
        """The Python type for a schema. `hint` names a class for it that has no other name."""
        if not isinstance(schema, dict) or depth > self._max_depth:
            return "Any"
        if isinstance(schema.get("$ref"), str):
            return self._referenced(schema["$ref"], depth)
        values = [schema["const"]] if "const" in schema else schema.get("enum")
        if values and all(value is None or isinstance(value, str | int) for value in values):
            return f"Literal[{', '.join(map(repr, values))}]"
        members = schema.get("anyOf") or schema.get("oneOf")
        if members and "properties" not in schema:
            return _union([self._type(member, hint, depth + 1) for member in members])
        if len(schema.get("allOf", ())) == 1 and "properties" not in schema:
            return self._type(schema["allOf"][0], hint, depth + 1)
        kinds = schema.get("type", "object" if "properties" in schema else None)
        kinds = kinds if isinstance(kinds, list) else [kinds]
        return _union([self._of_kind(kind, schema, hint, depth) for kind in kinds])

    def _of_kind(self, kind: str, schema: dict[str, Any], hint: str, depth: int) -> str:
        if kind == "array":
            items = [*schema.get("prefixItems", ()), schema.get("items")]
            types = [self._type(item, hint, depth + 1) for item in items if isinstance(item, dict)]
            return f"list[{_union(types)}]"
        if kind != "object":
            return _SCALARS.get(kind, "Any")
        if _is_record(schema) and depth < self._max_depth:
            return self._class(schema, hint, depth)
        others = None if schema.get("properties") else schema.get("additionalProperties")
        return f"dict[str, {self._type(others, hint, depth + 1)}]"

    def _referenced(self, reference: str, depth: int) -> str:
        if reference not in self._references:
            target: Any = self._root
            steps = reference.split("/")[1:]
            for step in steps:
                target = target.get(key_of_step(step)) if isinstance(target, dict) else None
            self._references[reference] = "Any"  # used where the type refers to itself
            self._references[reference] = self._type(target, "".join(steps[-1:]), depth)
        return self._references[reference]

    def _class(self, schema: dict[str, Any], hint: str, depth: int) -> str:
        required = schema.get("required", ())
        fields = []
        for key, member in schema["properties"].items():
            declared = self._type(member, key, depth + 1)
            note = _note(member)
            declared = declared if key in required else f"NotRequired[{declared}]"
            fields.append((key, declared, f"  # {note}" if note else ""))
        if repr(fields) not in self._names_by_fields:
            hint = self._class_names.get(frozenset(schema["properties"]), hint)
            title = schema.get("title") if isinstance(schema.get("title"), str) else hint
            words = identifier(str(title)[:60], ()).split("_")
            name = first_choice = "".join(word[:1].upper() + word[1:] for word in words)
            count = 1
            while name in self.classes or name in self._functions or name in _RESERVED:
                count += 1
                name = f"{first_choice}{count}"
            self._names_by_fields[repr(fields)] = name
            self.classes[name] = _class_source(name, fields)
        return self._names_by_fields[repr(fields)]


def _is_record(schema: dict[str, Any]) -> bool:
    """Whether `properties` names all the keys that an object is meant to have."""
    others = ("additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf")
    return bool(schema.get("properties")) and all(
        schema.get(key) in (None, False) for key in others
    )


def _class_source(name: str, fields: list[tuple[str, str, str]]) -> str:
    if all(identifier(key, ()) == key for key, _, _ in fields):
        lines = [f"\n    {key}: {declared}{note}" for key, declared, note in fields]
        return f"class {name}(TypedDict):{''.join(lines)}"
    lines = [f"\n    {key!r}: {declared},{note}" for key, declared, note in fields]
    return f"{name} = TypedDict({name!r}, {{{''.join(lines)}\n}})"


def _union(types: list[str]) -> str:
    return "Any" if not types or "Any" in types else " | ".join(dict.fromkeys(types))


def _default(schema: Any) -> str:
    default = schema.get("default", ...) if isinstance(schema, dict) else ...
    return "..." if default is ... or len(repr(default)) > 60 else repr(default)


def _note(schema: Any) -> str:
    """What a schema says beyond its type."""
    if not isinstance(schema, dict):
        return ""
    members = [schema, *schema.get("anyOf", ())]
    limits = [
        f"{key} {member[key] if key in ('format', 'pattern') else json.dumps(member[key])}"
        for member in members
        if isinstance(member, dict)
        for key in _LIMITS
        if key in member
    ]
    said = f"({', '.join(limits)})" if limits else ""
    return _one_line(f"{schema.get('description', '')} {said}")


def _one_line(text: str) -> str:
    """The text on one line, so that it cannot escape from a comment."""
    return "".join(filter(str.isprintable, " ".join(text.split())))
