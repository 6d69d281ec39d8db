"""Finding what a reference leads to, within one document. Nothing is ever fetched."""

from __future__ import annotations

from typing import Any, TypeAlias
from urllib.parse import unquote, urljoin

from .._core.conversion_options import Schema
from .._core.errors import DefinitionError
from .._core.faults import quote
from .._core.json import key_of_step
from .walk import children

REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")

DynamicScope: TypeAlias = frozenset[tuple[str, str]]
"""Each dynamic anchor met on the way to a schema, with the outermost resource that has it."""

_RECURSIVE_ANCHOR = ""  # 2019-09 has one dynamic anchor, without a name


class References:
    """The addresses of one document's schemas.

    Args:
        id_keyword: `$id`, or `id` in draft 4.
    """

    def __init__(self, root: Schema, id_keyword: str) -> None:
        self._id_keyword = id_keyword
        self._resources: dict[str, Schema] = {"": root}
        self._anchors: dict[tuple[str, str], Schema] = {}
        self._dynamic_anchors: dict[str, set[str]] = {}
        self._bases: dict[int, str] = {}
        self._index(root, "")

    def _index(self, root: Schema, base: str) -> None:
        waiting = [(root, base)]
        while waiting:
            node, base = waiting.pop()
            if id(node) not in self._bases:
                base = self._bases[id(node)] = self._note_names(node, base)
                waiting += [(child, base) for child in children(node)]

    def _note_names(self, node: Schema, base: str) -> str:
        """Record the node's address and anchors. Returns the base address for its references."""
        anchors = [node.get("$anchor")]
        if isinstance(node.get(self._id_keyword), str):
            base, fragment = _split(base, node[self._id_keyword])
            self._resources.setdefault(base, node)
            anchors.append(fragment or None)
        dynamic = node.get("$dynamicAnchor")
        if node.get("$recursiveAnchor") is True and self._resources[base] is node:
            dynamic = _RECURSIVE_ANCHOR
        if isinstance(dynamic, str):
            self._dynamic_anchors.setdefault(base, set()).add(dynamic)
        for anchor in (*anchors, dynamic):
            if isinstance(anchor, str):
                self._anchors[base, anchor] = node
        return base

    def scope_inside(self, node: Schema, scope: DynamicScope) -> DynamicScope:
        """`scope`, with the dynamic anchors that entering this node adds to it."""
        base = self._bases[id(node)]
        if base not in self._dynamic_anchors:
            return scope
        new = self._dynamic_anchors[base] - {anchor for anchor, _ in scope}
        return scope | {(anchor, base) for anchor in new}

    def target(self, node: Schema, keyword: str, scope: DynamicScope) -> Schema | bool:
        """What one of a node's `REFERENCES` leads to."""
        reference = node[keyword]
        if not isinstance(reference, str):
            raise DefinitionError(f"its {keyword} is not a string")
        address, fragment = _split(self._bases[id(node)], reference)
        if address not in self._resources:
            raise DefinitionError(
                f"it refers to {quote(reference)}, which is not part of it. Nothing is fetched, "
                "so put that schema under $defs"
            )
        if keyword != "$ref" and fragment in self._dynamic_anchors.get(address, ()):
            address = dict(scope).get(fragment, address)
        if fragment and not fragment.startswith("/"):
            found = self._anchors.get((address, fragment))
        else:
            found = _at_pointer(self._resources[address], fragment)
        if not isinstance(found, dict | bool):
            raise DefinitionError(f"its reference {quote(reference)} leads to no schema")
        if isinstance(found, dict):  # not indexed yet if it lies under an unknown keyword
            self._index(found, address)
        return found


def _split(base: str, reference: str) -> tuple[str, str]:
    """The resource that a reference leads to, and its fragment."""
    address, _, fragment = reference.partition("#")
    try:
        return urljoin(base, address), unquote(fragment)
    except ValueError:
        raise DefinitionError(f"{quote(reference)} is not an address") from None


def _at_pointer(value: Any, pointer: str) -> Any:
    for step in pointer.split("/")[1:]:
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        if not isinstance(value, dict):
            return None
        value = value.get(key_of_step(step))
    return value
