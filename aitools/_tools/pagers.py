"""The pagers among a registry's middleware, which are not passed on like other middleware."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from .._core.declaration import AIFunctionDeclaration
from .._core.tool_options import OptionSources, stays_outermost

D = TypeVar("D", bound=AIFunctionDeclaration)
Keywords = Mapping[str, Any]


def without_pagers(keywords: Keywords) -> Keywords:
    """The options for inner tools, whose results do not go straight to the model."""
    layers = tuple(layer for layer in keywords.get("middleware", ()) if not stays_outermost(layer))
    others = {name: value for name, value in keywords.items() if name != "middleware"}
    return {**others, "middleware": layers} if layers else others


def only_pagers(keywords: Keywords) -> Keywords:
    """The options that `without_pagers` leaves out."""
    layers = tuple(filter(stays_outermost, keywords.get("middleware", ())))
    return {"middleware": layers} if layers else {}


def prefixed_pagers(keywords: Keywords, prefix: str) -> Keywords:
    """The same options, with pagers whose hints name the prefixed `read_result`."""
    layers = keywords.get("middleware", ())
    if not any(map(stays_outermost, layers)):
        return keywords
    renamed = [layer._prefixed(prefix) if stays_outermost(layer) else layer for layer in layers]
    return {**keywords, "middleware": tuple(renamed)}


def with_prefixed_pagers(tool: D, prefix: str) -> D:
    """The tool, with `prefixed_pagers` applied to the options that it has from registries."""
    own, inherited = tool._sources.own, tool._sources.inherited
    renamed = prefixed_pagers(inherited, prefix)
    return tool if renamed is inherited else tool._with_options(OptionSources(own, dict(renamed)))
