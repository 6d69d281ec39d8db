"""A chart of aitools' lead over the fastest peer on the everyday tools."""

from statistics import geometric_mean

from benchmarks.timing import Row

_STYLES = {
    "text": {"label": "from JSON text", "color": "#2a6f97", "marker": "o"},
    "dict": {"label": "from a dict", "color": "#d9822b", "marker": "D", "s": 22},
}
_TICKS = [0.03, 0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 20]


def draw(rows: list[Row], path: str) -> None:
    """A line for each tool, the worst last. The scale is logarithmic, so 0.5x mirrors 2x."""
    from matplotlib.figure import Figure

    leads: dict[str, dict[str, float]] = {}
    for row in rows:
        tool, _, form = row.label.removesuffix("]").rpartition(" [")
        leads.setdefault(tool, {})[form] = row.lead
    tools = sorted(leads, key=lambda tool: min(leads[tool].values()))
    every_lead = [row.lead for row in rows]
    mean = geometric_mean(every_lead)

    figure = Figure(figsize=(9.5, 1.5 + 0.23 * len(tools)), layout="constrained")
    axes = figure.subplots()
    for form, style in _STYLES.items():
        lines = [line for line, tool in enumerate(tools) if form in leads[tool]]
        axes.scatter([leads[tools[line]][form] for line in lines], lines, zorder=3, **style)
    axes.axvline(1, color="#333333", linewidth=1)
    axes.axvline(mean, color="#333333", linestyle=":", label=f"geometric mean, {mean:.2f}x")
    axes.set_xscale("log")
    axes.set_xticks(_TICKS, [f"{tick:g}x" for tick in _TICKS])
    axes.minorticks_off()
    axes.set_xlim(min(1, *every_lead) / 1.2, max(1, *every_lead) * 1.2)
    axes.set_xlabel("time of the fastest peer / time of aitools (under 1x the peer wins)")
    axes.set_yticks(range(len(tools)), tools, fontsize=9)
    axes.set_ylim(-0.7, len(tools) - 0.3)
    axes.grid(color="#e6e6e6")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
