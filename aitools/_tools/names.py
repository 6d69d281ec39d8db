"""Other people's names for tools and parameters, mapped to names that every provider accepts."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable

TOOL_NAME = re.compile("[A-Za-z_][A-Za-z0-9_-]{0,63}")
PARAMETER_NAME = re.compile("[A-Za-z0-9_.-]{1,64}")


def portable_names(
    names: Iterable[str], pattern: re.Pattern[str], in_use: Iterable[str] = ()
) -> dict[str, str]:
    """Map each name to a distinct name that fits the pattern. Usable names stay as they are."""
    mapped = {name: name for name in names}
    taken = set(in_use)
    kept = set(filter(pattern.fullmatch, mapped)) - taken
    taken |= kept
    # Sorted, so that a name's mapping does not depend on the order of the names.
    for name in sorted(mapped.keys() - kept):
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)
        if not re.match("[A-Za-z_]", stem):
            stem = "_" + stem
        candidate, digest = stem, name
        while candidate in taken or len(candidate) > 64:
            digest = hashlib.sha256(digest.encode(errors="replace")).hexdigest()
            candidate = f"{stem[:55]}_{digest[:8]}"
        taken.add(candidate)
        mapped[name] = candidate
    return mapped
