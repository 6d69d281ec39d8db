"""One plan for a nested function that is defined again and again, such as for each request.

The plan is made from a copy of the function that has an empty closure, so it keeps nothing of any
request alive. For the same reason, a plan is shared only if the defaults and annotations are
constants or belong to a module. In any doubt, the function gets a plan of its own.
"""

from __future__ import annotations

import enum
import re
import sys
from types import CellType, CodeType, FrameType, FunctionType, UnionType
from typing import Any, ForwardRef, Literal, get_args, get_origin

import msgspec

from .._core.declaration import AIFunctionDeclaration
from .._core.json import SCALARS
from .._core.tool_options import ToolOptions
from .._signature.callables import Target
from .plan import Declared, Plan

_MAX_SHARED_PLANS = 256
# Names, brackets and `|`. A call or an attribute might give something else the next time.
_PLAIN_TYPE = r"""([\w\s\[\],|'"-]|\.\.\.)*"""

# For the code of each `def`: the other inputs of its latest plan, and that plan.
_shared: dict[CodeType, tuple[object, Plan]] = {}


def shared_plan(function: object, options: ToolOptions, declared: Declared | None) -> Plan | None:
    """The plan that this function shares with others from the same `def`; None if it cannot.

    Handlers from one `def` have different declarations, so each gets a copy of the plan.
    """
    plan = _plan_of_def(function, options, is_handler=declared is not None)
    return plan.for_declaration(declared) if plan and declared else plan


def _plan_of_def(function: object, options: ToolOptions, *, is_handler: bool) -> Plan | None:
    if type(function) is not FunctionType or vars(function):  # such as `__wrapped__`
        return None
    if not function.__qualname__.rpartition(".")[0].endswith("<locals>"):
        return None
    try:
        annotations = list(function.__annotations__.values())
    except NameError:  # a class that is defined further down
        return None
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    if not all(map(_is_constant, defaults)) or _has_hooks(options):
        return None
    texts = _texts_in(annotations)
    if not all(re.fullmatch(_PLAIN_TYPE, text) for text in texts):
        return None
    names = re.findall(r"\w+", " ".join(texts))
    named = [function.__globals__.get(name) for name in names]
    if not all(item is None or _is_type(item) for item in named):
        return None
    inputs = (  # all that a plan depends on, besides the code
        is_handler,
        id(function.__globals__),
        function.__name__,
        function.__doc__,
        function.__annotations__.copy(),
        repr((function.__defaults__, function.__kwdefaults__)),  # by repr, since 1 == True
        defaults,
        named,
        options.serializer_options,
        options.schema_options,
    )
    known = _shared.get(function.__code__)
    if known is not None and known[0] == inputs:
        return known[1]
    if not all(_is_long_lived(annotation, function) for annotation in annotations):
        return None
    if names and not _enclosing_names(function).isdisjoint(names):
        return None
    blank = Declared(AIFunctionDeclaration("handler", None, {}), None) if is_handler else None
    plan = Plan(Target(_without_closure(function)), options, blank)
    if len(_shared) >= _MAX_SHARED_PLANS:
        _shared.clear()
    _shared[function.__code__] = inputs, plan
    return plan


def _is_constant(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return type(value) in SCALARS or (isinstance(value, enum.Enum) and _is_global(type(value)))


def _is_global(cls: type) -> bool:
    if cls in (type(None), UnionType):
        return True
    return vars(sys.modules.get(cls.__module__, cls)).get(cls.__qualname__) is cls


def _has_hooks(options: ToolOptions) -> bool:
    serializer = options.serializer_options
    hooks = (serializer.enc_hook, serializer.dec_hook, serializer.schema_hook)
    return any((*hooks, options.schema_options.transform, options.configure_parameter_binding))


def _is_long_lived(part: Any, function: FunctionType) -> bool:
    """Whether a part of an annotation is constant, or belongs to a module."""
    if _is_constant(part) or part is ... or isinstance(part, msgspec.Meta):
        return True
    if isinstance(part, type) and _is_global(part):
        return True
    origin = get_origin(part)
    is_generic = origin is not None and (
        not isinstance(origin, type) or _is_long_lived(origin, function)
    )
    if is_generic and all(_is_long_lived(argument, function) for argument in get_args(part)):
        return True
    return any(part is value for value in list(function.__globals__.values()))


def _texts_in(annotations: Any) -> list[str]:
    """The parts of some annotations that are still text."""
    texts = []
    for annotation in annotations:
        if isinstance(annotation, ForwardRef):
            texts.append(annotation.__forward_arg__)
        elif isinstance(annotation, str):
            texts.append(annotation)
        elif type(annotation) is not type and get_origin(annotation) is not Literal:
            texts += _texts_in(getattr(annotation, "__args__", ()))
    return texts


def _is_type(item: object) -> bool:
    is_from_typing = type(item).__module__ in ("typing", "typing_extensions")
    return isinstance(item, type) or is_from_typing or get_origin(item) is not None


def _enclosing_names(function: FunctionType) -> set[str]:
    """The local names of the running functions that this one was defined in."""
    names: set[str] = set()
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if function.__qualname__.startswith(code.co_qualname + "."):
            names.update(code.co_varnames, code.co_cellvars, code.co_freevars)
        frame = frame.f_back
    return names


def _without_closure(function: FunctionType) -> FunctionType:
    cells = tuple(CellType() for _ in function.__code__.co_freevars)
    copy = FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__, cells
    )
    copy.__kwdefaults__ = dict(function.__kwdefaults__ or {})
    copy.__annotations__ = dict(function.__annotations__)
    copy.__doc__ = function.__doc__
    copy.__qualname__ = function.__name__  # so that its annotations are not looked up in a frame
    return copy
