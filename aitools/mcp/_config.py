"""Reading the server lists of Claude Desktop, Claude Code, Cursor, VS Code and their like.

The values may be secrets, so no message here shows one.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias
from urllib.parse import urlsplit

import msgspec

from aitools import DefinitionError

Config: TypeAlias = Mapping[str, Any] | str | os.PathLike[str]
_Scalar: TypeAlias = str | bool | int | float

# A string is matched first and kept, so that a `//` or a comma inside it is left alone.
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_COMMENT = rf"(?s)({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)"
_TRAILING_COMMA = rf"(?s)({_STRING})|,(?=\s*+[\]}}])"
_VARIABLE = r"\$\{([^{}]+?)(?::-([^{}]*))?\}"
_ENV_LINE = r"""(?mx) ^[ \t]* (?:export[ \t]+)? ([\w.-]+) [ \t]*=[ \t]*
    (?: "((?:[^"\\]|\\.)*)" | '([^']*)' | (.*?) ) (?:[ \t]+\#.*)? [ \t]*$"""
_HEADER = r"[\w!#$%&'*+.^`|~-]+:[\t -~]*"
_MIN_SECRET_CHARS = 6


class _Entry(msgspec.Struct, rename="camel"):
    """One server as the file has it. Other keys are ignored, since each editor adds its own."""

    type: str | None = None
    transport: str | None = None
    command: str | None = None
    args: list[_Scalar] = []
    env: dict[str, _Scalar | None] = {}
    env_file: str | None = None
    cwd: str | None = None
    url: str | None = None
    server_url: str | None = None
    http_url: str | None = None
    headers: dict[str, _Scalar] = {}
    include_tools: list[str] | None = None
    exclude_tools: list[str] = []
    disabled_tools: list[str] = []
    sandbox_enabled: bool = False


class Settings(msgspec.Struct, kw_only=True):
    """How to reach one server, with the variables expanded."""

    name: str
    transport: Literal["stdio", "http", "sse"] = "stdio"
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: Path | None = None
    url: str = ""
    headers: dict[str, str] = {}
    included: list[str] | None = None
    excluded: list[str] = []

    def __repr__(self) -> str:
        return f"<Settings of {self.name!r}>"

    def allows(self, tool: str) -> bool:
        return tool not in self.excluded and (self.included is None or tool in self.included)

    def without_secrets(self, text: str) -> str:
        """A library's or a server's message, with any quoted part of these settings masked."""
        given = " ".join([self.url, *self.args, *self.env.values(), *self.headers.values()])
        for word in sorted(re.split(r"[\s/?&=:@]", given), key=len, reverse=True):
            if len(word) >= _MIN_SECRET_CHARS:
                text = text.replace(word, "***")
        return text


def read_config(config: Config) -> list[Settings]:
    """The servers that are turned on. Raises `DefinitionError` for one that is written wrongly."""
    folder = Path.cwd()
    document: Any = config
    if not isinstance(config, Mapping):
        path = Path(config).expanduser().absolute()
        document, folder = _read_file(path), path.parent
        if folder.name in (".vscode", ".cursor"):
            folder = folder.parent
    servers = []
    for name, entry in _entries(document).items():
        if isinstance(entry, Mapping):
            if entry.get("disabled") or entry.get("enabled") is False:
                continue
            entry = {key: value for key, value in entry.items() if value is not None}
        try:
            written = msgspec.convert(msgspec.to_builtins(entry, enc_hook=os.fspath), _Entry)
            servers.append(_settings(name, written, folder))
        except (ValueError, TypeError) as error:
            raise DefinitionError(f"Cannot use the MCP server {name!r}: {error}.") from None
    return servers


def _read_file(path: Path) -> Any:
    """JSON, with the comments and trailing commas that editors allow."""
    text = path.read_text("utf-8-sig")
    # Line breaks are kept, for the position in an error.
    text = re.sub(_COMMENT, lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        return json.loads(re.sub(_TRAILING_COMMA, r"\1", text))
    except ValueError as error:
        raise DefinitionError(f"{path} is not valid JSON: {error}.") from None


def _entries(document: Any) -> Mapping[str, Any]:
    if isinstance(document, Mapping):
        for key in ("mcpServers", "servers"):
            if isinstance(document.get(key), Mapping):
                entries: Mapping[str, Any] = document[key]
                return entries
    raise DefinitionError('A list of MCP servers has the form {"mcpServers": {"name": {...}}}.')


def _settings(name: str, entry: _Entry, folder: Path) -> Settings:
    def expanded(value: _Scalar) -> str:
        text = value if isinstance(value, str) else json.dumps(value)
        text = re.sub(_VARIABLE, lambda found: _variable(found[1], found[2], folder), text)
        return os.path.expanduser(text) if text.startswith("~/") else text

    if entry.sandbox_enabled:
        raise ValueError("it asks for a sandbox, and would run without one")
    settings = Settings(
        name=name, included=entry.include_tools, excluded=entry.exclude_tools + entry.disabled_tools
    )
    url = entry.url or entry.server_url or entry.http_url
    kind = (entry.type or entry.transport or "").lower()
    if entry.command and kind in ("", "stdio", "local"):
        settings.command = expanded(entry.command)
        settings.args = [expanded(argument) for argument in entry.args]
        settings.cwd = folder / expanded(entry.cwd or ".")
        if entry.env_file:
            settings.env = _read_env_file(folder / expanded(entry.env_file))
        settings.env |= {key: expanded(item) for key, item in entry.env.items() if item is not None}
    elif url and (kind in ("", "sse") or kind.endswith("http")):
        settings.url = expanded(url)
        settings.headers = {key: expanded(value).strip() for key, value in entry.headers.items()}
        _check_request(settings)
        is_sse = kind == "sse" or (not kind and urlsplit(settings.url).path.endswith("/sse"))
        settings.transport = "sse" if is_sse else "http"
    else:
        raise ValueError('it needs a "command", or a "url" with the type "http" or "sse"')
    return settings


def _variable(name: str, default: str | None, folder: Path) -> str:
    predefined = {
        "workspaceFolder": str(folder),
        "workspaceFolderBasename": folder.name,
        "userHome": os.path.expanduser("~"),
        "pathSeparator": os.sep,
        "/": os.sep,
    }
    if name in predefined:
        return predefined[name]
    name = name.removeprefix("env:")
    if ":" in name:
        raise ValueError(f"only its editor knows ${{{name}}}; write ${{env:NAME}} in its place")
    if default is not None:
        return os.environ.get(name) or default
    if name not in os.environ:
        raise ValueError(f"the environment variable {name} is not set")
    return os.environ[name]


def _read_env_file(path: Path) -> dict[str, str]:
    if not path.is_file():
        raise ValueError(f"its envFile {path} does not exist")
    return {
        key: in_double.replace("\\n", "\n").replace('\\"', '"') or in_single or bare
        for key, in_double, in_single, bare in re.findall(_ENV_LINE, path.read_text("utf-8-sig"))
    }


def _check_request(settings: Settings) -> None:
    """Refuse here what the HTTP client would refuse, since its errors quote the value."""
    if not re.fullmatch(r"(?i)https?://[^\s/?#]+\S*", settings.url):
        raise ValueError("its url must start with http:// or https://, and have no spaces")
    for key, value in settings.headers.items():
        if not re.fullmatch(_HEADER, f"{key}:{value}", re.ASCII):
            raise ValueError(f"its header {key!r} has a character that HTTP does not allow")
