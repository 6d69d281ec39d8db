"""From what a tool returned to what a model reads.

`writer.py` is the way in. It reads the return annotation into a shape (`annotations.py`,
`shapes.py`), tries the quick encoder (`quick.py`), and falls back on the careful encoder
(`careful.py`). A long text is then cut into pages (`shortening.py`, `pages.py`).
"""
