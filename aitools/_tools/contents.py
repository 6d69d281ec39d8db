"""What a registry holds at one moment, and how other registries are made from that.

A toolset's own tools, such as `call_tool` and `run_script`, are gateways: each leads to inner
tools. Every change here is made to those inner tools too, and the gateway is then made anew. So a
guard holds on every way to a tool, and a call has nothing to look up.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from .._core.declaration import AIFunctionDeclaration
from .._core.logs import log_error
from .._core.tool_options import OptionSources, stays_outermost
from .clashes import clash, is_redefinition
from .function import AIFunction
from .members import Member, inheriting
from .search import Catalogue

D = TypeVar("D", bound=AIFunctionDeclaration)
Keywords = Mapping[str, Any]
Predicate = Callable[[AIFunctionDeclaration], object]

# A registry's other options are for the inner tools alone. On a gateway, approval would be asked
# for twice, a timeout would count the wait for it, and a hint could be untrue.
_OPTIONS_FOR_GATEWAYS = (
    "visible",
    "middleware",
    "expose_errors",
    "provider_options",
    "defer_loading",
    "additional_properties",
    "serializer_options",
    "schema_options",
)


class Contents(NamedTuple):
    """A registry's tools by name, its options, and the context that `visible_to` was given."""

    members: Mapping[str, Member]
    keywords: Keywords
    viewer: Mapping[Any, Any]
    catalogue: Catalogue

    @staticmethod
    def of(members: Iterable[Member], keywords: Keywords, viewer: Mapping[Any, Any]) -> Contents:
        by_name = {member.tool.name: member for member in members}
        listed = [member.tool for member in by_name.values() if member.is_listed]
        return Contents(by_name, keywords, viewer, Catalogue.of(listed))

    def _with_members(self, members: Iterable[Member]) -> Contents:
        """These contents, with some of the same tools. The index for searching is shared."""
        return self._replace(members={member.tool.name: member for member in members})

    def filtered(self, predicate: Predicate) -> Contents:
        """The tools that the predicate accepts. It sees a gateway as that is after filtering."""
        kept = []
        for member in self.members.values():
            if (gateway := gateway_of(member.tool)) is not None:
                inner = gateway.inner.filtered(predicate)
                member = member.with_tool(_leading_to(member.tool, inner))
            if predicate(member.tool):
                kept.append(member)
        return self._with_members(kept)

    def prefixed(self, prefix: str) -> Contents:
        renamed = {}
        for member in self.members.values():
            tool = _prefixed(member.tool, prefix)
            renamed[tool.name] = Member(tool, tool, member.is_listed)
        keywords = _with_prefixed_pagers(self.keywords, prefix)
        return Contents(renamed, keywords, self.viewer, self.catalogue.prefixed(prefix))

    def with_options(self, keywords: Keywords, *, replaces_earlier: bool) -> Contents:
        """The same tools, once a registry that has these options holds them."""
        return self._with_members(
            member.with_tool(with_options(member.tool, keywords, replaces_earlier=replaces_earlier))
            for member in self.members.values()
        )

    def merged(self, other: Contents) -> Contents:
        """The tools of both, with these options. Raises if two tools have one name."""
        members = {name: agreeing(member, other.members) for name, member in self.members.items()}
        for name, member in other.members.items():
            member = agreeing(member, self.members)
            old = members.get(name)
            if old is None:
                tool = with_options(member.tool, self.keywords, replaces_earlier=False)
                members[name] = member.with_tool(tool)
            elif old.holds(member.tool) or old.holds(member.as_added):
                members[name] = old.with_tool(_in_both(old.tool, member.tool))
            else:
                raise clash(member.tool, old.tool)
        return Contents.of(members.values(), self.keywords, self.viewer or other.viewer)

    def has(self, name: str) -> bool:
        """Whether a tool of this name is here, or behind a gateway."""
        return name in self.members or any(
            leads_to(member.tool, name) for member in self.members.values()
        )


class Gateway(NamedTuple):
    """What makes a tool a gateway. Its copies have it too.

    Attributes:
        make: Makes the tool for a gateway, given that tool's `visible` option.
        prefix: What `prefixed` has put before the names of the toolset.
        own_options: Those that `make` gave the tool, to tell them from the user's.
    """

    inner: Contents
    make: Callable[[Gateway, Any], AIFunctionDeclaration]
    prefix: str = ""
    own_options: Keywords = MappingProxyType({})

    def tool(self, visible: object = None) -> Any:
        tool = self.make(self, visible)
        vars(tool)["_gateway"] = self._replace(own_options=tool._sources.own)
        return tool


def gateway_of(tool: AIFunctionDeclaration) -> Gateway | None:
    return getattr(tool, "_gateway", None)


def leads_to(tool: AIFunctionDeclaration, name: str) -> bool:
    """Whether this is a gateway, and has a tool of this name somewhere behind it."""
    gateway = gateway_of(tool)
    return gateway is not None and gateway.inner.has(name)


def with_options(tool: D, keywords: Keywords, *, replaces_earlier: bool) -> D:
    """The tool as a registry that has these options holds it."""
    if not keywords:
        return tool
    gateway = gateway_of(tool)
    if gateway is None:
        return inheriting(tool, keywords, replaces_earlier)
    for_gateway = {name: keywords[name] for name in _OPTIONS_FOR_GATEWAYS if name in keywords}
    inner = gateway.inner.with_options(_without_pagers(keywords), replaces_earlier=replaces_earlier)
    return _leading_to(inheriting(tool, for_gateway, replaces_earlier), inner)


def agreeing(member: Member, beside: Mapping[str, Member], *, replace: bool = False) -> Member:
    """A member whose inner tools have the guards of their namesakes in the same registry.

    Args:
        replace: Whether a namesake that is another tool takes its place, or is an error.
    """
    gateway = gateway_of(member.tool)
    if gateway is None:
        return member
    members, has_other_tools = [], False
    for name, inner in gateway.inner.members.items():
        inner = agreeing(inner, beside, replace=replace)
        namesake = beside[name].tool if name in beside else inner.tool
        if namesake is inner.tool or _may_share_name(namesake, inner.tool, replace):
            pass
        elif is_same_tool(namesake, inner.tool):
            guards = _without_pagers(namesake._sources.inherited)
            inner = inner.with_tool(with_options(inner.tool, guards, replaces_earlier=False))
        elif replace or is_redefinition(namesake, inner.tool):
            tool = with_options(namesake, gateway.inner.keywords, replaces_earlier=False)
            inner, has_other_tools = Member(tool, namesake, inner.is_listed), True
        else:
            raise clash(namesake, inner.tool)
        members.append(inner)
    if has_other_tools:
        contents = Contents.of(members, gateway.inner.keywords, gateway.inner.viewer)
    else:
        contents = gateway.inner._with_members(members)
    return member.with_tool(_leading_to(member.tool, contents))


def _may_share_name(
    outer: AIFunctionDeclaration, inner: AIFunctionDeclaration, replace: bool
) -> bool:
    """Nested toolsets each have their own `search_tools`, and a catalogue may have one too."""
    if gateway_of(outer) is None:
        return gateway_of(inner) is not None and not replace
    return _origin(outer) != _origin(inner)


def without(member: Member, name: str) -> Member:
    """A gateway that no longer leads to a tool of this name."""
    gateway = gateway_of(member.tool)
    assert gateway is not None
    inner = gateway.inner.filtered(lambda tool: tool.name != name)
    return member.with_tool(_leading_to(member.tool, inner))


def log_emptied_gateways(before: Contents, after: Contents) -> None:
    """A filter that names only `run_script` is safe, but can hardly be what was meant."""
    for name, member in after.members.items():
        old = before.members.get(name)
        if old is not None and _has_inner_tools(old.tool) and not _has_inner_tools(member.tool):
            log_error(f"A filter kept {name}, but none of the tools behind it. Accept those too.")


def _has_inner_tools(tool: AIFunctionDeclaration) -> bool:
    gateway = gateway_of(tool)
    return gateway is not None and bool(gateway.inner.members)


def is_same_tool(first: AIFunctionDeclaration, second: AIFunctionDeclaration) -> bool:
    """Whether they differ in nothing but the options that registries gave them."""
    return _origin(first) == _origin(second) and _users_options(first) == _users_options(second)


def _origin(tool: AIFunctionDeclaration) -> object:
    """What all copies of a tool share."""
    if (gateway := gateway_of(tool)) is not None:
        return gateway.make
    if isinstance(tool, AIFunction):
        return tool.underlying_function, tool._plan.declared
    return tool.description, tool.json_schema


def _users_options(tool: AIFunctionDeclaration) -> dict[str, Any]:
    """A tool's own options, without those that a gateway is made with."""
    gateway = gateway_of(tool)
    if gateway is None:
        return tool._sources.own
    return {
        name: value
        for name, value in tool._sources.own.items()
        if name not in gateway.own_options or gateway.own_options[name] is not value
    }


def _in_both(first: D, second: AIFunctionDeclaration) -> D:
    """One tool that two registries have. It gets the options of both, to lose no guard."""
    tool = first
    if first._sources.inherited != second._sources.inherited:
        tool = inheriting(first, second._sources.inherited, replaces_earlier=False)
    ours, theirs = gateway_of(first), gateway_of(second)
    if ours is None or theirs is None or ours is theirs:
        return tool
    return _leading_to(tool, ours.inner.merged(theirs.inner))


def _leading_to(tool: D, inner: Contents, prefix: str = "") -> D:
    """A gateway with other inner tools. It keeps the options that it was given since."""
    old = gateway_of(tool)
    assert old is not None
    if not prefix and inner.members == old.inner.members:
        return tool
    made: D = Gateway(inner, old.make, prefix + old.prefix).tool(tool.options.visible)
    own = made._sources.own | _users_options(tool)
    return made._with_options(OptionSources(own, tool._sources.inherited))


def _prefixed(tool: D, prefix: str) -> D:
    if (gateway := gateway_of(tool)) is not None:
        tool = _leading_to(tool, gateway.inner.prefixed(prefix), prefix)
    own, inherited = tool._sources.own, tool._sources.inherited
    renamed = _with_prefixed_pagers(inherited, prefix)
    if renamed is not inherited:
        tool = tool._with_options(OptionSources(own, dict(renamed)))
    return tool._renamed(prefix + tool.name)


def _with_prefixed_pagers(keywords: Keywords, prefix: str) -> Keywords:
    """A pager's hint names the tool that reads its pages, which is being renamed too."""
    layers = keywords.get("middleware", ())
    if not any(map(stays_outermost, layers)):
        return keywords
    renamed = [layer._prefixed(prefix) if stays_outermost(layer) else layer for layer in layers]
    return {**keywords, "middleware": tuple(renamed)}


def _without_pagers(keywords: Keywords) -> Keywords:
    """The options for inner tools. Only the outer call's result goes to the model."""
    others = {name: value for name, value in keywords.items() if name != "middleware"}
    layers = tuple(layer for layer in keywords.get("middleware", ()) if not stays_outermost(layer))
    return {**others, "middleware": layers} if layers else others
