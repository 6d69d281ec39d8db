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
from .members import Member, inheriting, is_gateway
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
    """A registry's tools by name, and its options.

    Attributes:
        viewer: The context that `visible_to` was given.
        gateways: The names of the members that are gateways.
    """

    members: Mapping[str, Member]
    keywords: Keywords
    viewer: Mapping[Any, Any]
    catalogue: Catalogue
    gateways: frozenset[str]

    @staticmethod
    def of(
        members: Mapping[str, Member],
        keywords: Keywords,
        viewer: Mapping[Any, Any],
        gateways: Iterable[str],
    ) -> Contents:
        """Contents that have a new index for searching.

        Args:
            gateways: The names of all that may be gateways, so that no other tool is asked.
        """
        catalogue = Catalogue.of([item.tool for item in members.values() if item.is_listed])
        names = [name for name in gateways if name in members and is_gateway(members[name].tool)]
        return Contents(members, keywords, viewer, catalogue, frozenset(names))

    def _with_members(self, members: Mapping[str, Member]) -> Contents:
        """These contents, with some of the same tools. The index for searching is shared."""
        gateways = self.gateways and frozenset(name for name in self.gateways if name in members)
        return Contents(members, self.keywords, self.viewer, self.catalogue, gateways)

    def _with_gateways(self, change: Callable[[Member], Member]) -> Mapping[str, Member]:
        """The members, with each gateway changed."""
        if not self.gateways:
            return self.members
        changed = {name: change(self.members[name]) for name in sorted(self.gateways)}
        return {**self.members, **changed}

    def filtered(self, predicate: Predicate) -> Contents:
        """The tools that the predicate accepts. It sees a gateway as that is after filtering."""
        members = self._with_gateways(lambda gateway: _filtered_behind(gateway, predicate))
        return self._with_members(
            {name: member for name, member in members.items() if predicate(member.tool)}
        )

    def prefixed(self, prefix: str) -> Contents:
        members = self._with_gateways(lambda gateway: _prefixed_behind(gateway, prefix))
        renamed = {}
        for member in members.values():
            tool = member.tool
            if tool._options.middleware:
                tool = _with_prefixed_pagers(tool, prefix)
            tool = tool._renamed(prefix + tool.name)
            renamed[tool.name] = Member(tool, tool, member.is_listed)
        keywords = _prefixed_pagers(self.keywords, prefix)
        gateways = frozenset(prefix + name for name in self.gateways)
        return Contents(renamed, keywords, self.viewer, self.catalogue.prefixed(prefix), gateways)

    def with_options(self, keywords: Keywords, *, replaces_earlier: bool) -> Contents:
        """The same tools, once a registry that has these options holds them."""
        members = {}
        for name, member in self.members.items():
            tool = with_options(member.tool, keywords, replaces_earlier=replaces_earlier)
            members[name] = member.with_tool(tool)
        return self._with_members(members)

    def merged(self, other: Contents) -> Contents:
        """The tools of both, with these options. Raises if two tools have one name."""
        keywords = _without_claims(self.keywords)
        members = dict(self._with_gateways(lambda gateway: _agreeing(gateway, other.members)))
        others = other._with_gateways(lambda gateway: _agreeing(gateway, self.members))
        for name, member in others.items():
            old = members.get(name)
            if old is None:
                tool = with_options(member.tool, keywords, replaces_earlier=False)
                members[name] = member.with_tool(tool)
            elif old.holds(member.tool) or old.holds(member.as_added):
                members[name] = old.with_tool(_in_both(old.tool, member.tool, keywords))
            else:
                raise clash(member.tool, old.tool)
        viewer = self.viewer or other.viewer
        return Contents.of(members, keywords, viewer, self.gateways | other.gateways)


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


def _leads_to(gateway: Member, name: str) -> bool:
    """Whether it has a tool of this name anywhere behind it."""
    inner = _behind(gateway.tool)
    nested = (inner.members[nested_name] for nested_name in inner.gateways)
    return name in inner.members or any(_leads_to(member, name) for member in nested)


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


def with_new_member(
    new: Member, members: Mapping[str, Member], gateways: Iterable[str], replace: bool
) -> list[Member]:
    """The members that change when a registry gets this one, which comes last."""
    name = new.tool.name
    new = _agreeing(new, members)
    affected = [members[gateway] for gateway in gateways if _leads_to(members[gateway], name)]
    return [*(_agreeing(gateway, {name: new}, replace=replace) for gateway in affected), new]


def without_inner_tool(
    name: str, members: Mapping[str, Member], gateways: Iterable[str]
) -> list[Member]:
    """The gateways that lead to a tool of this name, changed so that they do not."""
    affected = [members[gateway] for gateway in gateways if _leads_to(members[gateway], name)]
    return [_filtered_behind(gateway, lambda tool: tool.name != name) for gateway in affected]


def _agreeing(member: Member, beside: Mapping[str, Member], *, replace: bool = False) -> Member:
    """A member whose inner tools have the guards of their namesakes in the same registry.

    Args:
        replace: Whether a namesake that is another tool takes its place, or is an error.
    """
    gateway = gateway_of(member.tool)
    if gateway is None:
        return member
    members, has_other_tools = {}, False
    for name, inner in gateway.inner.members.items():
        inner = _agreeing(inner, beside, replace=replace)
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
        members[name] = inner
    if has_other_tools:
        contents = Contents.of(members, gateway.inner.keywords, gateway.inner.viewer, members)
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


def _filtered_behind(member: Member, predicate: Predicate) -> Member:
    """A gateway that leads only to the tools that the predicate accepts."""
    return member.with_tool(_leading_to(member.tool, _behind(member.tool).filtered(predicate)))


def _prefixed_behind(member: Member, prefix: str) -> Member:
    inner = _behind(member.tool).prefixed(prefix)
    return member.with_tool(_leading_to(member.tool, inner, prefix))


def _behind(tool: AIFunctionDeclaration) -> Contents:
    gateway = gateway_of(tool)
    assert gateway is not None
    return gateway.inner


def log_emptied_gateways(before: Contents, after: Contents) -> None:
    """A filter that names only `run_script` is safe, but can hardly be what was meant."""
    for name in sorted(before.gateways & after.gateways):
        had, has = (_behind(contents.members[name].tool).members for contents in (before, after))
        if had and not has:
            log_error(f"A filter kept {name}, but none of the tools behind it. Accept those too.")


def is_same_tool(first: AIFunctionDeclaration, second: AIFunctionDeclaration) -> bool:
    """Whether they differ in nothing but the options that registries gave them."""
    return _origin(first) == _origin(second) and _users_options(first) == _users_options(second)


def options_added(new: AIFunctionDeclaration, old: AIFunctionDeclaration) -> Keywords | None:
    """If `new` is a copy of the gateway `old`, the options that its user has given it."""
    if is_gateway(new) and _origin(new) == _origin(old):
        return _users_options(new)
    return None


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


def _without_claims(keywords: Keywords) -> Keywords:
    """A registry's options, without those that vouch for its own tools and for no others.

    In `reads | writes`, a tool that pays must not become `read_only`: a ledger would run it again.
    """
    claims = {"read_only", "idempotent", "destructive", "expose_errors", "inline"}
    if keywords.get("sequential") is not True:
        claims.add("sequential")
    return {name: value for name, value in keywords.items() if name not in claims}


def _in_both(first: D, second: AIFunctionDeclaration, keywords: Keywords) -> D:
    """One tool that two registries have. It gets the options of both, to lose no guard.

    Args:
        keywords: The options of the merged registry, for inner tools that only `second` has.
    """
    tool = first
    if first._sources.inherited != second._sources.inherited:
        tool = inheriting(first, second._sources.inherited, replaces_earlier=False)
    ours, theirs = gateway_of(first), gateway_of(second)
    if ours is None or theirs is None or ours is theirs:
        return tool
    tool = _leading_to(tool, ours.inner.merged(theirs.inner))
    return with_options(tool, keywords, replaces_earlier=False)


def _leading_to(tool: D, inner: Contents, prefix: str = "") -> D:
    """A gateway with other inner tools. It keeps the options that it was given since."""
    old = gateway_of(tool)
    assert old is not None
    if not prefix and inner.members == old.inner.members:
        return tool
    made: D = Gateway(inner, old.make, prefix + old.prefix).tool(tool.options.visible)
    own = made._sources.own | _users_options(tool)
    sources = OptionSources(own, tool._sources.inherited)
    return made if sources == made._sources else made._with_options(sources)


def _with_prefixed_pagers(tool: D, prefix: str) -> D:
    own, inherited = tool._sources.own, tool._sources.inherited
    renamed = _prefixed_pagers(inherited, prefix)
    return tool if renamed is inherited else tool._with_options(OptionSources(own, dict(renamed)))


def _prefixed_pagers(keywords: Keywords, prefix: str) -> Keywords:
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
