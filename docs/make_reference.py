"""Write reference.md from the docstrings: `python docs/make_reference.py`.

The source is read and never imported, so the page does not depend on what is installed.
"""

import re
import sys
import textwrap
from pathlib import Path

import griffe

DOCS = Path(__file__).parent
WIDTH = 100

# Each word is a name that `aitools` exports, or one of its public packages.
TOPICS = {
    "Defining tools": "ai_function ToolOptions ToolRegistry default_registry AIFunction "
    "AIFunctionDeclaration SerializerOptions SchemaOptions",
    "Injection": "FromContext FromServices FromFactory Alias ParameterBinding AIFunctionArguments "
    "ServiceProvider",
    "Running calls": "ToolCall CallOptions CancellationToken Progress ToolProgress",
    "Results": "ToolResult Status WithArtifact AIContent TextContent DataContent UriContent",
    "Errors": "AIToolsError ToolError DefinitionError ArgumentError Fault BindingError ResultError "
    "ApprovalRequired ApprovalDenied ToolTimeout ToolCancelled OutcomeUnknown EventLoopError",
    "Providers": "PartialCall MalformedCall providers",
    "MCP": "BridgeOptions mcp",
    "Frameworks and tracing": "integrations",
    "OpenAPI": "openapi",
    "Toolsets": "toolsets",
    "Stores": "Store Ledger stores",
    "Types for annotations": "Arguments Approve OnProgress Middleware Embed Schema ToolKeywords "
    "RegistryKeywords",
}
INTRODUCTION = """\
<!-- Generated from the docstrings by `python docs/make_reference.py`. Do not edit. -->
<!-- fmt:off -->

# API reference

This page lists every public name. To learn the library, start with the [tutorial](tutorial.md).

Import a name that has no prefix from `aitools`. A prefix is the last part of a module's name, so
`gemini.tools` is in `aitools.providers.gemini`.
"""
SHOWN_SPECIAL_METHODS = ("__call__", "__getitem__", "__or__")


def resolved(item):
    return item.final_target if item.is_alias else item


def public_modules(module):
    if module.exports:
        yield module
    for name, member in sorted(module.members.items()):
        if not name.startswith("_") and not member.is_alias and member.is_module:
            yield from public_modules(member)


def anchor(heading):
    """The id that GitHub gives to a heading."""
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def wrapped(text, indent=""):
    text = " ".join(text.split())
    return textwrap.fill(
        text, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def sections(item, kind):
    """The contents of the docstring's sections of one kind, such as "text" or "raises"."""
    # A "Returns:" section is one paragraph, not a list of values.
    as_prose = {"returns_multiple_items": False}
    parsed = item.docstring.parse("google", warnings=False, **as_prose) if item.docstring else []
    for section in parsed:
        if section.kind.value not in ("text", "parameters", "attributes", "returns", "raises"):
            sys.exit(f"{item.path}: the reference cannot show a {section.kind.value} section.")
    return [section.value for section in parsed if section.kind.value == kind]


def descriptions(item, kind):
    return {entry.name: entry.description for found in sections(item, kind) for entry in found}


def fields(cls):
    """The annotated attributes of a record or a TypedDict, those of its bases first."""
    return [
        member
        for owner in [*reversed(cls.mro()), cls]
        for name, member in owner.members.items()
        if not name.startswith("_")
        and member.is_attribute
        and member.annotation is not None
        and "property" not in member.labels
    ]


def derives_from(cls, name):
    return any(str(base).endswith(name) for owner in [cls, *cls.mro()] for base in owner.bases)


def is_record(cls):
    return "dataclass" in cls.labels or derives_from(cls, "Struct")


def is_built_by_users(record):
    """False for a record that has a private field without a default."""
    private = [item for name, item in record.attributes.items() if name.startswith("_")]
    return all(item.value is not None for item in private)


class Reference:
    """The page as `text`, and in `undocumented` the public names that lack a docstring."""

    def __init__(self, root=DOCS.parent):
        self.package = griffe.load("aitools", search_paths=[root], allow_inspection=False)
        self.undocumented = []
        self.first_shown_in = {}  # for each inherited method, so that it is written out once
        self.topics = self.arranged()
        self.titles = {
            title for groups in self.topics.values() for _, items in groups for title in items
        }
        parts = [INTRODUCTION.strip(), self.index()]
        for topic, groups in self.topics.items():
            parts.append(f"## {topic}")
            for module, items in groups:
                if module is not self.package:
                    parts.append(f"**Module `{module.path}`**")
                    parts += self.prose(module.path, module)
                for title, item in items.items():
                    parts += self.entry(title, item)
        self.text = "\n\n".join(parts) + "\n"

    def arranged(self):
        """For each topic, a list of (module, {title: object}). Each public object is there once."""
        top_level = {name: resolved(self.package[name]) for name in self.package.exports}
        unplaced = dict(top_level)
        groups_by_word = {}
        for module in list(public_modules(self.package))[1:]:
            items = {
                f"{module.name}.{name}": resolved(module[name])
                for name in sorted(module.exports, key=lambda name: (name[0].isupper(), name))
                if resolved(module[name]) not in top_level.values()
            }
            groups_by_word.setdefault(module.path.split(".")[1], []).append((module, items))
        topics = {}
        for topic, words in TOPICS.items():
            topics[topic] = []
            for word in words.split():
                if word in groups_by_word:
                    topics[topic] += groups_by_word.pop(word)
                else:
                    topics[topic].append((self.package, {word: unplaced.pop(word)}))
        if left := [*unplaced, *groups_by_word]:
            sys.exit(f"Add {', '.join(left)} to TOPICS in docs/make_reference.py.")
        return topics

    def index(self):
        rows = ["| Topic | Names |", "|---|---|"]
        for topic, groups in self.topics.items():
            links = [f"[`{title}`](#{anchor(title)})" for _, items in groups for title in items]
            rows.append(f"| [{topic}](#{anchor(topic)}) | {', '.join(links)} |")
        return "\n".join(rows)

    def linked(self, text, title):
        """The text, with a link on each public name other than the one being described."""

        def link(match):
            name = match[1]
            if name.partition(".")[0] not in self.titles or name == title.partition(".")[0]:
                return match[0]
            is_method = "." in name and resolved(self.package[name]).is_function
            return f"[`{name}`](#{anchor(name if is_method else name.partition('.')[0])})"

        return re.sub(r"`([\w.]+)`", link, text)

    def source(self, expression):
        """An annotation or a default as text, with private names replaced by their values."""
        parts = [expression] if isinstance(expression, str) else expression.iterate(flat=True)
        text = "".join(part if isinstance(part, str) else self.spelt_out(part) for part in parts)
        return text.replace("MappingProxyType({})", "{}").replace("'", '"')

    def spelt_out(self, name):
        is_ours = name.canonical_path.startswith("aitools.") and "." not in name.path
        if is_ours and name.name not in self.titles:
            item = self.definition(name)
            if item.is_attribute and (item.name[0] == "_" or str(item.annotation) == "TypeAlias"):
                return self.source(item.value)
        return name.name

    def definition(self, name):
        return resolved(self.package[name.canonical_path.removeprefix("aitools.")])

    def parameter(self, name, annotation, default):
        if annotation is None:
            return name if default is None else f"{name}={self.source(default)}"
        text = f"{name}: {self.source(annotation)}"
        return text if default is None else f"{text} = {self.source(default)}"

    def parameters(self, function):
        written = []
        kinds = griffe.ParameterKind
        given = [item for item in function.parameters if item.name not in ("self", "cls")]
        for item, following in zip(given, [*given[1:], None], strict=False):
            if item.kind is kinds.keyword_only and not any(text[0] == "*" for text in written):
                written.append("*")
            stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(item.kind, "")
            default = None if stars else item.default
            written.append(self.parameter(stars + item.name, item.annotation, default))
            if item.kind is kinds.positional_only and (
                not following or following.kind != item.kind
            ):
                written.append("/")
        return written

    def signature(self, opening, parameters, closing=")"):
        text = f"{opening}{', '.join(parameters)}{closing}"
        if len(text) > WIDTH:
            text = "\n".join([opening, *(f"    {item}," for item in parameters), closing])
        return f"```py\n{text}\n```"

    def prose(self, title, item):
        if not item.docstring:
            self.undocumented.append(title)
        return [self.linked(text, title) for text in sections(item, "text")]

    def listing(self, label, title, entries):
        lines = [
            wrapped(self.linked(f"- {term}: {text}", title), "  ") for term, text in entries.items()
        ]
        return [f"{label}:", "\n".join(lines)] if lines else []

    def arguments_and_errors(self, title, documented, function):
        arguments = descriptions(documented, "parameters")
        for item in function.parameters if function else ():
            if str(item.annotation).startswith("Unpack["):
                keywords = fields(self.definition(item.annotation.slice))
                names = ", ".join(sorted(f"`{keyword.name}`" for keyword in keywords))
                said = arguments.get(f"**{item.name}", f"See `{item.annotation.slice}`.")
                arguments[f"**{item.name}"] = f"{said} The keywords are {names}."
        errors = {
            f"`{error.annotation}`": error.description
            for found in sections(documented, "raises")
            for error in found
        }
        returned = [
            wrapped(self.linked(f"Returns: {value.description}", title))
            for found in sections(documented, "returns")
            for value in found
        ]
        return [
            *self.listing(
                "Arguments", title, {f"`{key}`": text for key, text in arguments.items()}
            ),
            *returned,
            *self.listing("Raises", title, errors),
        ]

    def entry(self, title, item):
        if item.is_class:
            return [f"### `{title}`", *self.class_(title, item)]
        if item.is_function:
            return [f"### `{title}`", *self.function(title, item)]
        if str(item.annotation) == "TypeAlias":
            text = wrapped(f"{title} = {self.source(item.value)}", "    ")
        else:
            text = self.parameter(title, item.annotation, None)
        return [f"### `{title}`", f"```py\n{text}\n```", *self.prose(title, item)]

    def function(self, title, function):
        labels = [
            f"@{name}\n" for name in ("classmethod", "staticmethod") if name in function.labels
        ]
        opening = "".join(labels) + ("async def" if "async" in function.labels else "def")
        returns = self.source(function.returns)
        return [
            self.signature(
                f"{opening} {function.name}(", self.parameters(function), f") -> {returns}"
            ),
            *self.prose(title, function),
            *self.arguments_and_errors(title, function, function),
        ]

    def class_(self, title, cls):
        parts = []
        constructor = cls.all_members.get("__init__")
        if is_record(cls) and is_built_by_users(cls):
            given = [self.parameter(item.name, item.annotation, item.value) for item in fields(cls)]
            declaration = "".join(cls.lines).partition('"""')[0]
            given = ["*", *given] if "kw_only=True" in declaration else given
            parts.append(self.signature(f"class {cls.name}(", given))
        elif derives_from(cls, "TypedDict"):
            keys = [f"    {self.parameter(key.name, key.annotation, None)}" for key in fields(cls)]
            parts.append(
                "\n".join(["```py", f"class {cls.name}(TypedDict, total=False):", *keys, "```"])
            )
        elif constructor:
            parts.append(self.signature(f"class {cls.name}(", self.parameters(constructor)))
        parts += self.prose(title, cls)
        bases = [
            f"`{base}`" for base in cls.bases if str(base) in self.titles or "Error" in str(base)
        ]
        if bases and not derives_from(cls, "TypedDict"):
            parts.append(self.linked(f"A subclass of {' and '.join(bases)}.", title))
        parts += self.arguments_and_errors(title, cls, constructor)
        return parts + self.attributes(title, cls) + self.methods(title, cls)

    def attributes(self, title, cls):
        described = descriptions(cls, "attributes")
        entries = {f"`{name}`": text for name, text in described.items()}
        for name, member in cls.members.items():
            if name.startswith("_") or not member.is_attribute or name in described:
                continue
            if member.docstring:
                entries[f"`{name}: {self.source(member.annotation)}`"] = member.docstring.value
            elif "property" in member.labels or is_record(cls):
                self.undocumented.append(f"{title}.{name}")
        return self.listing("Attributes", title, entries)

    def methods(self, title, cls):
        parts, elsewhere = [], []
        # A public base has an entry of its own. A private one is shown through its subclasses.
        owners = [cls, *(base for base in cls.mro() if base.name not in self.titles)]
        for name, method in [pair for owner in owners for pair in owner.members.items()]:
            if not method.is_function or (name[0] == "_" and name not in SHOWN_SPECIAL_METHODS):
                continue
            if not method.docstring and (
                name[0] == "_" or any(name in base.members for base in cls.mro())
            ):
                continue  # the class or its base describes it
            first = self.first_shown_in.setdefault(method.path, title)
            if first == title:
                parts += [f"#### `{title}.{name}`", *self.function(f"{title}.{name}", method)]
            else:
                elsewhere.append(f"[`{name}`](#{anchor(f'{first}.{name}')})")
        return [f"Methods: {', '.join(elsewhere)}.", *parts] if elsewhere else parts


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(Reference().text, "utf-8", newline="\n")
