"""Matplotlib's figures."""

from __future__ import annotations

import io
from typing import Any

from ..._core.content import DataContent
from ..converters import register


def _as_content(figure: Any) -> DataContent:
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return DataContent(file.getvalue(), "image/png")


register("matplotlib.figure", "Figure", convert=_as_content, gives_media=True)
