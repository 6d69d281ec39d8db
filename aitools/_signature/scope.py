"""Evaluating annotations that are still text, as under `from __future__ import annotations`.

A name is looked for in the enclosing functions and classes, and then in the module. If it is
missing, it may be defined further down, so `NotYetDefined` tells the caller to try again when the
tool is first used. At that last attempt it is looked for among the module's `TYPE_CHECKING`
imports, and otherwise becomes an `Unresolved` class.
"""

from __future__ import annotations

import collections.abc
import inspect
import sys
import types
import typing
from collections.abc import Mapping
from typing import Any, get_origin

import typing_extensions

from .._core.errors import DefinitionError
from .._core.lazy import lazy_import
from .annotations import NoneType, NotYetDefined, Unresolved, is_alias

_type_checking = lazy_import("aitools._signature.type_checking")


class Scope:
    """The names that were visible where a function was defined.

    Args:
        owner: For a method, its class.
        fallback: Names to use if an annotation names them and nothing else defines them.
    """

    def __init__(
        self, function: object, owner: type | None, fallback: Mapping[str, object]
    ) -> None:
        self.final = False
        """Set for the last attempt, when a missing name can no longer be waited for."""
        self._fallback = fallback
        # A method's annotations can name what its class's body defines.
        self._class_names = dict(vars(owner)) if owner else {}
        self._frozen: dict[str, object] = {}
        self._frames: list[types.FrameType] = []
        # A postponed annotation makes no closure, so a local class is found only in its frame.
        qualname = getattr(function, "__qualname__", "")
        module_globals = getattr(function, "__globals__", None)
        self._globals: dict[str, Any] = module_globals or {}
        self._being_fetched: set[object] = set()
        frame: types.FrameType | None = sys._getframe(1)
        while frame is not None and "." in qualname:
            if frame.f_globals is module_globals and qualname.startswith(
                frame.f_code.co_qualname + "."
            ):
                self._frames.append(frame)
            frame = frame.f_back

    @property
    def in_class_body(self) -> bool:
        """Whether the body of the function's class was running when this scope was made."""
        return bool(self._frames) and not _is_function(self._frames[0])

    def freeze(self) -> None:
        """Release the frames, and keep only the local names that stand for types."""
        self._frozen = {name: item for name, item in self._locals().items() if _is_type(item)}
        self._frames, self._class_names = [], {}

    def _locals(self, with_class_attributes: bool = False) -> dict[str, object]:
        # In a class's body only a type hides an outer name: a method called `list` does not.
        names = dict(self._frozen)
        scopes: list[tuple[Mapping[str, object], bool]] = [(self._class_names, False)]
        scopes += [(frame.f_locals, _is_function(frame)) for frame in self._frames]
        for scope, is_function in reversed(scopes):
            if with_class_attributes or is_function:
                names.update(scope)
            else:
                names.update({name: item for name, item in scope.items() if _is_type(item)})
        return names

    def resolve(self, annotation: object, owner: object) -> Any:
        """Evaluate an annotation of `owner`, a function, a class or a module.

        A missing name raises `NotYetDefined` or, once `final` is set, becomes `Unresolved`.
        """
        if not _is_postponed(annotation):
            return NoneType if annotation is None else annotation
        module_globals = self._globals_of(owner)
        qualname = getattr(owner, "__qualname__", "")
        is_enclosed = "<locals>" in qualname or ("." in qualname and not isinstance(owner, type))
        names = self._locals() if is_enclosed else {}
        if isinstance(owner, type):
            nested = {key: item for key, item in vars(owner).items() if _is_type(item)}
            names |= {owner.__name__: owner, **nested}
        names |= {item.__name__: item for item in getattr(owner, "__type_params__", ())}
        while True:
            try:
                return _evaluate(annotation, module_globals, names)
            except NameError as error:
                name = error.name or str(error)  # typing_extensions gives it as the message
                if not name.isidentifier() or name in names:
                    raise DefinitionError(f"its annotation cannot be evaluated: {error}") from error
                names[name] = self._find_missing_name(name, module_globals)
            except Exception as error:
                raise DefinitionError(f"its annotation cannot be evaluated: {error}") from error

    def _globals_of(self, owner: object) -> dict[str, Any]:
        if isinstance(owner, types.ModuleType):
            return vars(owner)
        if module_globals := getattr(owner, "__globals__", None):
            return module_globals  # type: ignore[no-any-return]
        name = getattr(owner, "__module__", None) or ""
        # Under `exec` or doctest, a class's module does not hold the names that were around it.
        init_globals = getattr(owner.__init__, "__globals__", None)  # type: ignore[misc]
        for candidate in (self._globals, init_globals):
            if candidate and candidate.get("__name__", "builtins") == name:
                return candidate
        return getattr(sys.modules.get(name), "__dict__", {})

    def _find_missing_name(self, name: str, module_globals: dict[str, Any]) -> object:
        if name in (visible := self._locals(with_class_attributes=True)):
            return visible[name]
        if not self.final:
            raise NotYetDefined(name)
        origin = _type_checking().origin_of(name, module_globals)
        module = origin and _type_checking().load(origin.module, module_globals)
        if module and not origin.attribute:
            return _ModuleView(module)
        if module and origin not in self._being_fetched:
            self._being_fetched.add(origin)
            try:
                found = _type_checking().attribute_of(module, origin.attribute, module_globals)
                if isinstance(found, types.ModuleType):
                    return _ModuleView(found)
                # Resolve again in that module: there the name may also be only for type checkers,
                # or be an alias with quoted names in it.
                return self.resolve(origin.attribute if found is None else found, module)
            finally:
                self._being_fetched.remove(origin)
        # Linters move these imports under TYPE_CHECKING, and their meaning is not in doubt.
        for names in (self._fallback, vars(collections.abc), vars(typing)):
            if name in names:
                return names[name]
        return Unresolved(name, (), {"_source": origin and origin.module})


def _evaluate(annotation: object, module_globals: dict[str, Any], names: dict[str, object]) -> Any:
    """Evaluate every part of an annotation that is text."""
    if isinstance(annotation, str):
        reference = typing.ForwardRef(annotation, is_argument=False, is_class=True)  # allows Final
    else:
        # Such as `list["Item"]`. A reference to it gets the text inside it evaluated too.
        reference = typing.ForwardRef("__annotation__", is_argument=False, is_class=True)
        names = names | {"__annotation__": annotation}
    value = typing_extensions.evaluate_forward_ref(reference, globals=module_globals, locals=names)
    return NoneType if value is None else value


def _is_function(frame: types.FrameType) -> bool:
    return bool(frame.f_code.co_flags & inspect.CO_OPTIMIZED)


def _is_type(item: object) -> bool:
    return isinstance(item, type | typing.NewType) or is_alias(item) or bool(get_origin(item))


def _is_postponed(annotation: object) -> bool:
    """Whether any part of an annotation is still text."""
    if type(annotation) is type:
        return False
    if isinstance(annotation, str | typing.ForwardRef):
        return True
    if get_origin(annotation) in (typing.Literal, typing_extensions.Literal):
        return False
    arguments = getattr(annotation, "__args__", ())
    return isinstance(arguments, tuple) and any(map(_is_postponed, arguments))


class _ModuleView:
    """A module imported under `TYPE_CHECKING`. A name that it lacks at run time is `Unresolved`."""

    def __init__(self, module: types.ModuleType) -> None:
        self.__module = module

    def __getattr__(self, name: str) -> object:
        module = self.__module
        found = _type_checking().attribute_of(module, name, vars(module))
        if found is None:
            return Unresolved(name, (), {"_source": module.__name__})
        return _ModuleView(found) if isinstance(found, types.ModuleType) else found
