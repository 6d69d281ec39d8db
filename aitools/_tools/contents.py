"""What a registry holds at one moment, and how other registries are made from it.

A toolset's own tools, such as `call_tool` and `run_script`, are called gateways here, because each
one leads to inner tools. Every operation in this file is applied to the inner tools too, and the
gateway is then rebuilt around them. So a filter or an option holds however a tool is reached, and
costs nothing at call time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from .._core.declaration import AIFunctionDeclaration
from .._core.logs import log_error
from .._core.tool_options import OptionSources
from .clashes import clash, is_redefinition
from .function import AIFunction
from .members import Member, inheriting, is_gateway
from .pagers import Keywords, only_pagers, prefixed_pagers, with_prefixed_pagers, without_pagers
from .search import Catalogue

D = TypeVar("D", bound=AIFunctionDeclaration)
Predicate = Callable[[AIFunctionDeclaration], object]

# The registry options that every gateway gets. The others would do harm there: approval would be
# asked for twice, a timeout would count the wait for approval, and a hint could be untrue.
_OPTIONS_FOR_GATEWAYS = (
    "visible",
    "expose_errors",
    "provider_options",
    "defer_loading",
    "additional_properties",
    "serializer_options",
    "schema_options",
)


class Contents(NamedTuple):
    """An immutable snapshot of a registry.

    Attributes:
        members: The tools, by name.
        keywords: The registry's options.
        viewer: The context that `visible_to` was given.
        catalogue: The search index. It may include tools that have since been filtered out.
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
        """Contents with a new search index.

        Args:
            gateways: The names that may be gateways. This saves checking every tool.
        """
        catalogue = Catalogue.of([item.tool for item in members.values() if item.is_listed])
        names = [name for name in gateways if name in members and is_gateway(members[name].tool)]
        return Contents(members, keywords, viewer, catalogue, frozenset(names))

    def _with_members(self, members: Mapping[str, Member]) -> Contents:
        """A copy that has some or all of the same tools, and so can share the search index."""
        gateways = self.gateways and frozenset(name for name in self.gateways if name in members)
        return Contents(members, self.keywords, self.viewer, self.catalogue, gateways)

    def _with_gateways(self, change: Callable[[Member], Member]) -> Mapping[str, Member]:
        """The members, with `change` applied to each gateway."""
        if not self.gateways:
            return self.members
        changed = {name: change(self.members[name]) for name in sorted(self.gateways)}
        return {**self.members, **changed}

    def all_names(self) -> set[str]:
        """The names of the members, and of their inner tools at any depth."""
        inner_names = (_inner(self.members[name]).all_names() for name in self.gateways)
        return set(self.members).union(*inner_names)

    def filtered(self, predicate: Predicate) -> Contents:
        """The tools that the predicate accepts. It is asked about a gateway's inner tools first."""
        members = self._with_gateways(lambda gateway: _filter_inner(gateway, predicate))
        return self._with_members(
            {name: member for name, member in members.items() if predicate(member.tool)}
        )

    def prefixed(self, prefix: str) -> Contents:
        """The same tools, each named `prefix + name`."""
        members = self._with_gateways(lambda gateway: _prefix_inner(gateway, prefix))
        renamed = {}
        for member in members.values():
            tool = member.tool
            if tool._options.middleware:
                tool = with_prefixed_pagers(tool, prefix)
            tool = tool._renamed(prefix + tool.name)
            renamed[tool.name] = Member(tool, tool, member.is_listed)
        keywords = prefixed_pagers(self.keywords, prefix)
        gateways = frozenset(prefix + name for name in self.gateways)
        return Contents(renamed, keywords, self.viewer, self.catalogue.prefixed(prefix), gateways)

    def with_options(self, keywords: Keywords, *, replaces_earlier: bool) -> Contents:
        """The same tools, with these registry options added."""
        members = {}
        for name, member in self.members.items():
            tool = with_options(member.tool, keywords, replaces_earlier=replaces_earlier)
            members[name] = member.with_tool(tool)
        contents = self._with_members(members)
        if "middleware" not in keywords:
            return contents
        # The registry keeps middleware too, for tools added later and for calls to unknown tools.
        added = keywords["middleware"]
        earlier = [layer for layer in self.keywords.get("middleware", ()) if layer not in added]
        return contents._replace(keywords={**self.keywords, "middleware": (*added, *earlier)})

    def merged(self, other: Contents) -> Contents:
        """The tools of both, with this side's options. Raises if two tools have the same name."""
        keywords = _without_claims(self.keywords)
        members = dict(self._with_gateways(lambda gateway: _reconcile(gateway, other.members)))
        others = other._with_gateways(lambda gateway: _reconcile(gateway, self.members))
        for name, member in others.items():
            old = members.get(name)
            if old is None:
                tool = with_options(member.tool, keywords, replaces_earlier=False)
                members[name] = member.with_tool(tool)
            elif old.holds(member.tool) or old.holds(member.as_added):
                members[name] = old.with_tool(_combine(old.tool, member.tool, keywords))
            else:
                raise clash(member.tool, old.tool)
        viewer = self.viewer or other.viewer
        return Contents.of(members, keywords, viewer, self.gateways | other.gateways)


class Gateway(NamedTuple):
    """How to rebuild a gateway. The tool and its copies keep this record as `_gateway`.

    Attributes:
        inner: The inner tools.
        make: Builds the tool from this record and the tool's `visible` option.
        also_inherits: The registry options that it gets besides `_OPTIONS_FOR_GATEWAYS`.
        prefix: What `prefixed` has put before the toolset's names.
        built_with: The options that `make` set, to tell them from options that the user set.
    """

    inner: Contents
    make: Callable[[Gateway, Any], AIFunctionDeclaration]
    also_inherits: tuple[str, ...]
    prefix: str = ""
    built_with: Keywords = MappingProxyType({})

    def build(self, visible: object = None) -> Any:
        tool = self.make(self, visible)
        vars(tool)["_gateway"] = self._replace(built_with=tool._sources.own)
        return tool


def _gateway_of(tool: AIFunctionDeclaration) -> Gateway | None:
    return getattr(tool, "_gateway", None)


def _inner(member: Member) -> Contents:
    """The inner tools of a member that is a gateway."""
    gateway: Gateway = vars(member.tool)["_gateway"]
    return gateway.inner


def _leads_to(gateway: Member, name: str) -> bool:
    """Whether the gateway has an inner tool of this name, at any depth."""
    inner = _inner(gateway)
    nested = (inner.members[nested_name] for nested_name in inner.gateways)
    return name in inner.members or any(_leads_to(member, name) for member in nested)


def _rebuild(tool: D, inner: Contents, prefix: str = "") -> D:
    """A gateway with other inner tools. It keeps the options from its user and its registries."""
    old: Gateway = vars(tool)["_gateway"]
    if not prefix and inner.members == old.inner.members and inner.keywords == old.inner.keywords:
        return tool
    new: D = old._replace(inner=inner, prefix=prefix + old.prefix).build(tool.options.visible)
    sources = OptionSources(new._sources.own | _users_options(tool), tool._sources.inherited)
    return new if sources == new._sources else new._with_options(sources)


def _filter_inner(gateway: Member, predicate: Predicate) -> Member:
    return gateway.with_tool(_rebuild(gateway.tool, _inner(gateway).filtered(predicate)))


def _prefix_inner(gateway: Member, prefix: str) -> Member:
    return gateway.with_tool(_rebuild(gateway.tool, _inner(gateway).prefixed(prefix), prefix))


def with_options(tool: D, keywords: Keywords, *, replaces_earlier: bool) -> D:
    """The tool with a registry's options. A gateway passes them on to its inner tools."""
    if not keywords:
        return tool
    gateway = _gateway_of(tool)
    if gateway is None:
        return inheriting(tool, keywords, replaces_earlier)
    names = (*_OPTIONS_FOR_GATEWAYS, *gateway.also_inherits)
    outer = {**only_pagers(keywords), **{key: keywords[key] for key in names if key in keywords}}
    inner = gateway.inner.with_options(without_pagers(keywords), replaces_earlier=replaces_earlier)
    return _rebuild(inheriting(tool, outer, replaces_earlier), inner)


def changes_on_adding(
    new: Member, members: Mapping[str, Member], gateways: Iterable[str], replace: bool
) -> list[Member]:
    """The members to store when a registry gets `new`: the gateways it affects, then itself."""
    name = new.tool.name
    affected = [members[gateway] for gateway in gateways if _leads_to(members[gateway], name)]
    changed = [_reconcile(gateway, {name: new}, replace=replace) for gateway in affected]
    return [*changed, _reconcile(new, members)]


def changes_on_removing(
    name: str, members: Mapping[str, Member], gateways: Iterable[str]
) -> list[Member]:
    """The gateways that lead to a tool of this name, rebuilt without that tool."""
    affected = [members[gateway] for gateway in gateways if _leads_to(members[gateway], name)]
    return [_filter_inner(gateway, lambda tool: tool.name != name) for gateway in affected]


def _reconcile(member: Member, outer: Mapping[str, Member], *, replace: bool = False) -> Member:
    """Make a gateway's inner tools agree with the outer tools that have the same names.

    In `shop | scripted(shop)`, a script must not get round a guard on the tool listed beside it.

    Args:
        member: Any member. Only a gateway is changed.
        outer: Members of the registry that holds `member`.
        replace: Whether a different outer tool replaces the inner one, instead of being an error.
    """
    if not is_gateway(member.tool):
        return member
    contents = _inner(member)
    changed, has_new_tools = {}, False
    for name in sorted((contents.members.keys() & outer.keys()) | contents.gateways):
        inner = _reconcile(contents.members[name], outer, replace=replace)
        outer_tool = outer[name].tool if name in outer else inner.tool
        if outer_tool is inner.tool or _may_share_name(outer_tool, inner.tool, replace):
            pass
        elif is_same_tool(outer_tool, inner.tool):
            options = without_pagers(outer_tool._sources.inherited)
            inner = inner.with_tool(with_options(inner.tool, options, replaces_earlier=False))
        elif replace or is_redefinition(outer_tool, inner.tool):
            tool = with_options(outer_tool, contents.keywords, replaces_earlier=False)
            inner, has_new_tools = Member(tool, outer_tool, inner.is_listed), True
        else:
            raise clash(outer_tool, inner.tool)
        if inner is not contents.members[name]:
            changed[name] = inner
    if not changed:
        return member
    members = {**contents.members, **changed}
    if has_new_tools:
        contents = Contents.of(members, contents.keywords, contents.viewer, members)
    else:
        contents = contents._with_members(members)
    return member.with_tool(_rebuild(member.tool, contents))


def _may_share_name(
    outer: AIFunctionDeclaration, inner: AIFunctionDeclaration, replace: bool
) -> bool:
    """Nested toolsets each have their own `search_tools`, and the user's tools may include one."""
    if is_gateway(outer):
        return _origin(outer) != _origin(inner)
    return is_gateway(inner) and not replace


def _without_claims(keywords: Keywords) -> Keywords:
    """A registry's options, without those that vouch for its own tools and for no others.

    In `reads | writes`, a tool that pays must not become `read_only`: a ledger would run it again.
    """
    claims = {"read_only", "idempotent", "destructive", "expose_errors", "inline"}
    if keywords.get("sequential") is not True:
        claims.add("sequential")
    return {name: value for name, value in keywords.items() if name not in claims}


def _combine(first: D, second: AIFunctionDeclaration, keywords: Keywords) -> D:
    """A tool that is on both sides of a merge. It gets the options of both, so no guard is lost.

    Args:
        keywords: The options of the merged registry, for inner tools that only `second` has.
    """
    tool = first
    if first._sources.inherited != second._sources.inherited:
        tool = inheriting(first, second._sources.inherited, replaces_earlier=False)
    ours, theirs = _gateway_of(first), _gateway_of(second)
    if ours is None or theirs is None or ours is theirs:
        return tool
    tool = _rebuild(tool, ours.inner.merged(theirs.inner))
    return with_options(tool, keywords, replaces_earlier=False)


def log_emptied_gateways(before: Contents, after: Contents) -> None:
    """A filter that accepts only `run_script` is safe, but is almost certainly a mistake."""
    for name in sorted(before.gateways & after.gateways):
        if _inner(before.members[name]).members and not _inner(after.members[name]).members:
            log_error(f"A filter kept {name}, but none of the tools behind it. Accept those too.")


def is_same_tool(first: AIFunctionDeclaration, second: AIFunctionDeclaration) -> bool:
    """Whether two tools differ only in the options that registries gave them."""
    return _origin(first) == _origin(second) and _users_options(first) == _users_options(second)


def options_added(new: AIFunctionDeclaration, old: AIFunctionDeclaration) -> Keywords | None:
    """The options that the user set on `new`, if it is a copy of the gateway `old`."""
    if is_gateway(new) and _origin(new) == _origin(old):
        return _users_options(new)
    return None


def _origin(tool: AIFunctionDeclaration) -> object:
    """A value that is equal for all copies of a tool."""
    if (gateway := _gateway_of(tool)) is not None:
        return gateway.make
    if isinstance(tool, AIFunction):
        return tool.underlying_function, tool._plan.declared
    return tool.description, tool.json_schema


def _users_options(tool: AIFunctionDeclaration) -> dict[str, Any]:
    """A tool's own options, leaving out those that a gateway was built with."""
    gateway = _gateway_of(tool)
    if gateway is None:
        return tool._sources.own
    return {
        name: value
        for name, value in tool._sources.own.items()
        if name not in gateway.built_with or gateway.built_with[name] is not value
    }
