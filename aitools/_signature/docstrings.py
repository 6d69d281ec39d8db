"""What a docstring says of a function, its parameters and its result."""

from __future__ import annotations

import re
from collections.abc import Collection

import msgspec

from .._core.lazy import lazy_import

_doc_parser = lazy_import("aitools._signature.doc_parser")

_PLAIN_TYPE = r"[\w.~`:\[\]()]+"
_OF_NO_INTEREST = r"(?i),? *(\*?optional\*?|required|defaults?( to | is | *[=:] *| )\S+$)"


class Docstring(msgspec.Struct):
    """A docstring, taken apart. `types` has what was written as each parameter's type."""

    description: str = ""
    parameters: dict[str, str] = {}
    returns: str = ""
    types: dict[str, str] = {}

    def inherit(self, other: Docstring) -> None:
        """Take what another docstring says of the parameters that this one does not describe."""
        self.parameters = other.parameters | self.parameters
        self.types = other.types | self.types


def is_plain_line(text: str) -> bool:
    """Whether a docstring is one line with nothing to take apart, as most are."""
    return ":" not in text and text.isprintable()


def parse_docstring(
    text: object,
    names: Collection[str],
    *,
    takes_other_keys: bool = False,
    keep_returns: bool = False,
) -> Docstring:
    """Split off the sections on parameters, results and exceptions. Never raises.

    Args:
        names: The function's parameters, to tell an entry from any other line with a colon.
        takes_other_keys: Whether an entry for any other name is about a key of `**kwargs`. It then
            stays in the description.
        keep_returns: Leave what is said of the result in the description too.
    """
    if not isinstance(text, str):
        return Docstring()
    text = text.expandtabs()  # this also makes boto3's lazy docstrings produce their text
    if is_plain_line(text):
        return Docstring(text.strip())
    parser = _doc_parser().Parser(text, names, takes_other_keys, keep_returns)
    return Docstring(*parser.parse())


def says_more_than_a_type(text: str) -> bool:
    """Whether the words in a type's place, such as `{'mean', 'median'}`, add to an annotation."""
    text = re.sub(_OF_NO_INTEREST, "", text)
    parts = re.split(r"[,|]|\b(?:or|of)\b", text)
    return not all(re.fullmatch(_PLAIN_TYPE, part.strip()) for part in parts if part.strip())
