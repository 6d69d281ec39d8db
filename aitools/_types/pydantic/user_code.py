"""Where the user's own code has a say in what pydantic builds."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..node import Node
from .core_schemas import CoreSchema, schemas_in
from .delegated import Delegated
from .markers import is_pydantic_class


def has_user_validators(node: Node) -> bool:
    """Whether pydantic calls a validator or a hook of the user's to build this node's value."""
    cls: Any = getattr(node, "cls", None)
    if isinstance(node, Delegated):
        return any(map(_calls_user_code, schemas_in(node._core_schema)))
    if is_pydantic_class(cls):
        return any(map(_calls_user_code, schemas_in(cls.__pydantic_core_schema__)))
    return False


def _calls_user_code(schema: CoreSchema) -> bool:
    if schema.get("post_init") or schema.get("custom_init"):
        return True
    decorators = getattr(schema.get("cls"), "__pydantic_decorators__", None)
    if decorators is not None and (decorators.validators or decorators.root_validators):
        return True  # these are inside functions of pydantic's own
    if not schema["type"].startswith("function-"):
        return False
    function = schema["function"]["function"]
    while isinstance(function, partial):
        function = function.func
    module = getattr(function, "__module__", None) or ""
    return module.partition(".")[0] not in ("pydantic", "pydantic_core")


def default_factories(cls: type) -> dict[str, object] | None:
    """The `default_factory` of each field, or None for a class that is not pydantic's."""
    fields = getattr(cls, "__pydantic_fields__", None)
    if fields is None:
        return None
    return {name: info.default_factory for name, info in fields.items()}
