"""Pillow's images."""

from __future__ import annotations

import io
from typing import Any

from ..._core.content import DataContent
from ..converters import register

_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")


def _as_content(image: Any) -> DataContent:
    file = io.BytesIO()
    # As a PNG, a photograph would be several times as large.
    if image.format == "JPEG" and image.mode in ("L", "RGB"):
        image.save(file, "JPEG", quality=90)
        return DataContent(file.getvalue(), "image/jpeg")
    if image.mode not in _PNG_MODES:
        image = image.convert("RGBA")
    image.save(file, "PNG")
    return DataContent(file.getvalue(), "image/png")


register("PIL.Image", "Image", convert=_as_content, gives_media=True)
