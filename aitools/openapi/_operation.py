"""One operation of a document: its parameters, its body, and the schemas of its tool."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property
from typing import Any
from urllib.parse import quote

from aitools import Schema

from ._bodies import Body, FormBody, choose_body, is_header_value, is_json
from ._credentials import Credentials, is_among, normalized
from ._document import UNREADABLE, Endpoint, Node, Unsupported
from ._names import BODY, parameter_names
from ._schemas import Extractor, Schemas, without_null
from ._styles import Style, segments

TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")  # the name of a header or cookie
PLACEHOLDER = re.compile(r"\{([^{}/]+)\}")
_PLAIN_PATH = re.compile(r"(/([\w-]+|\{[\w-]+\}))+", re.ASCII)
_SAFE_IN_PATH = "/%:@!$&'()*+,;="


class Parameter:
    """A value in the path, the query, a header or a cookie."""

    def __init__(self, declared: Node, slashes_in: Collection[str]) -> None:
        self.name, self.location = str(declared["name"]), declared["in"]
        if self.location not in ("path", "query", "header", "cookie"):
            raise Unsupported(f"it has a parameter in {self.location!r}")
        if self.location in ("header", "cookie") and not TOKEN.fullmatch(self.name):
            raise Unsupported(f"{self.name!r} cannot name a {self.location}")
        self.declared = declared
        self.style = Style(self.name, self.location, declared)
        self.is_required = self.location == "path" or bool(declared.get("required"))
        self.may_hold_slashes = self.name in slashes_in or bool(
            declared.get("allowReserved") or declared.get("x-multi-segment")
        )
        self.schema = declared.get("schema", {})
        self.is_json = False
        for media_type, media in (declared.get("content") or {}).items():
            self.schema, self.is_json = media.get("schema", {}), is_json(media_type)


class Operation:
    """One operation, read for use as a tool. Raises `Unsupported` if it cannot be a tool.

    Args:
        reserved: For each location, the normalized names that the model may not set.
        slashes_in: The path parameters whose values may hold slashes.

    Attributes:
        path: The escaped path, with its `{placeholders}`.
        fixed_query: The query that some documents write into the path.
        query_keys: The normalized names of the fixed query and of all query and cookie parameters.
        parameters: The parameters that the model may set, by the names that it sees.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        schemas: Schemas,
        credentials: Credentials,
        reserved: dict[str, set[str]],
        slashes_in: Collection[str],
    ) -> None:
        self.endpoint = endpoint
        self._schemas = schemas
        self.path, self.fixed_query = _split_path(endpoint.path)
        fixed_keys = {normalized(pair.partition("=")[0]) for pair in self.fixed_query.split("&")}
        parameters = [Parameter(item, slashes_in) for item in self._declared_parameters()]
        self.query_keys = fixed_keys | {
            normalized(item.name) for item in parameters if item.location in ("query", "cookie")
        }
        parameters = [
            item
            for item in parameters
            if not is_among(item.name, reserved.get(item.location, set()))
            and not (item.location == "query" and normalized(item.name) in fixed_keys)
        ]
        self.body: Body | None = None
        if declared_body := endpoint.operation.get("requestBody"):
            self.body = choose_body(schemas.document.resolved(declared_body), schemas, credentials)
        places = [(item.location, item.name) for item in parameters]
        names = parameter_names(places, has_body=self.body is not None)
        self.parameters = dict(zip(names, parameters, strict=True))

    def _declared_parameters(self) -> list[Node]:
        """The path item's parameters, overridden by the operation's.

        The placeholders decide which path parameters there are, whatever the document declares.
        """
        in_path = PLACEHOLDER.findall(self.path)
        found: dict[tuple[str, str], Node] = {
            ("path", name): {"name": name, "in": "path", "schema": {"type": "string"}}
            for name in in_path
        }
        for holder in (self.endpoint.path_item, self.endpoint.operation):
            for item in map(self._schemas.document.resolved, holder.get("parameters") or ()):
                location, name = item["in"], str(item["name"])
                if location != "path" or name in in_path:
                    found[location, name.lower() if location == "header" else name] = item
        return list(found.values())

    def declared_schemas(self) -> list[Any]:
        """The schemas of the parameters and the body, as the document has them."""
        return [part.schema for part in (*self.parameters.values(), self.body) if part]

    def json_schema(self) -> Schema:
        extractor = Extractor(self._schemas, self.declared_schemas(), hidden="readOnly")
        properties = {
            name: self._parameter_schema(item, extractor) for name, item in self.parameters.items()
        }
        required = [name for name, item in self.parameters.items() if item.is_required]
        if body := self.body:
            properties[BODY] = extractor.body(body.schema, without=body.files)
            if isinstance(body, FormBody):  # a form has no way to write null
                fields = properties[BODY].get("properties") or {}
                for name, field in fields.items():
                    if isinstance(field, dict):
                        fields[name] = without_null(field)
            if body.description:
                properties[BODY]["description"] = str(body.description)
            if body.is_required:
                required.append(BODY)
            else:
                properties[BODY] = without_null(properties[BODY])
        schema: Schema = {"type": "object", "properties": properties}
        if required:
            schema["required"] = required
        return extractor.finished(schema)

    def _parameter_schema(self, parameter: Parameter, extractor: Extractor) -> Schema:
        schema = without_null(extractor.copy(parameter.schema))
        if description := parameter.declared.get("description"):
            schema["description"] = str(description)
        if parameter.declared.get("deprecated"):
            schema["deprecated"] = True
        return schema

    def return_json_schema(self) -> Schema | None:
        if not self._json_results:
            return None
        _, media = self._json_results[0]
        try:
            if declared := media.get("schema"):
                extractor = Extractor(self._schemas, [declared], hidden="writeOnly")
                return extractor.finished(extractor.copy(declared))
        except UNREADABLE:  # the tool works without a schema for its result
            pass
        return None

    @cached_property
    def _json_results(self) -> list[tuple[str, Node]]:
        """Each JSON media type of the 2xx responses, with its object; the lowest status first."""
        found = []
        try:
            responses = self.endpoint.operation["responses"]
            for status in sorted(responses, key=str):
                if str(status).startswith("2"):
                    content = self._schemas.document.resolved(responses[status]).get("content", {})
                    found += [
                        item for item in content.items() if is_json(item[0]) or item[0] == "*/*"
                    ]
        except UNREADABLE:
            pass
        return found

    @cached_property
    def accept(self) -> str | None:
        """An Accept header that prefers JSON, if the operation can give that."""
        for media_type, _ in self._json_results:
            if "*" not in media_type and is_header_value(media_type):
                return f"{media_type.strip()}, */*;q=0.1"
        return None


def _split_path(path: str) -> tuple[str, str]:
    """Split a document's path from any query in it, and escape all but its placeholders."""
    if _PLAIN_PATH.fullmatch(path):
        return path, ""
    path, _, query = path.partition("#")[0].partition("?")
    if not path.startswith("/"):
        raise Unsupported("its path does not start with a slash")
    if {".", ".."} & set(segments(path)):
        raise Unsupported("its path has a dot segment")
    if "{" in query:
        raise Unsupported("its path has a placeholder in a query")
    pieces = PLACEHOLDER.split(path)
    pieces[::2] = [quote(text, safe=_SAFE_IN_PATH) for text in pieces[::2]]
    pieces[1::2] = [f"{{{name}}}" for name in pieces[1::2]]
    return "".join(pieces), quote(query, safe=_SAFE_IN_PATH)
