"""The names of a tool's own classes, which its schemas do not keep."""

from __future__ import annotations

from typing import Any, ClassVar, get_args, get_origin, get_type_hints

from aitools import AIFunction, AIFunctionDeclaration

_MAX_CLASSES = 200


def class_names(tool: AIFunctionDeclaration) -> dict[frozenset[str], str]:
    """Map each set of field names to the class in the tool's result that has those fields.

    If two classes have the same fields, both are left out.
    """
    if not isinstance(tool, AIFunction):
        return {}
    names: dict[frozenset[str], list[str]] = {}
    seen: set[type] = set()
    annotations = [_hints(tool.underlying_function).get("return")]
    while annotations and len(seen) < _MAX_CLASSES:
        annotation = annotations.pop()
        annotations += get_args(annotation)
        cls = get_origin(annotation) or annotation
        if isinstance(cls, type) and cls not in seen:
            seen.add(cls)
            fields = {
                name: hint
                for name, hint in _hints(cls).items()
                if not name.startswith("_") and get_origin(hint) is not ClassVar
            }
            names.setdefault(frozenset(fields), []).append(cls.__name__)
            annotations += fields.values()
    return {fields: classes[0] for fields, classes in names.items() if len(classes) == 1}


def _hints(owner: Any) -> dict[str, Any]:
    try:
        return get_type_hints(owner)
    except (
        Exception
    ):  # a name that is not defined here; the stub then names the class after its key
        return {}
