"""A chart of aitools' lead over the fastest peer."""

from benchmarks.timing import Row


def draw(rows: list[Row], path: str) -> None:
    from matplotlib.figure import Figure

    rows = [row for row in rows if row.lead][::-1]
    figure = Figure(figsize=(8, 0.9 + 0.26 * len(rows)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a6f97" if row.lead >= 1 else "#b23a48" for row in rows]
    bars = axes.barh([row.label for row in rows], [row.lead for row in rows], color=colours)
    axes.bar_label(bars, fmt="%.1fx", padding=3)
    axes.axvline(1, color="#555555", linewidth=1)
    axes.margins(x=0.08, y=0.01)
    axes.set_xlabel("time of the fastest peer / time of aitools (from JSON text)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
