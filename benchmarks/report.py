"""Rows as Markdown tables."""

from statistics import geometric_mean

from benchmarks.timing import FLOOR, PYDANTIC, REFERENCES, US, Row


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _cells(row: Row, contenders: list[str]) -> dict[str, str]:
    cells = {"Work": row.label, "Unit": row.unit}
    cells |= {name: _figure(row.figures.get(name)) for name in contenders}
    cells |= {"Fastest peer": "", "Lead": ""}
    if peer := row.fastest_peer:
        cells["Fastest peer"] = f"{_figure(row.figures[peer])} {peer}"
        cells["Lead"] = f"{row.lead:.2f}x"
    for baseline in (FLOOR, PYDANTIC):
        figure = row.figures.get(baseline)
        cells[f"Over {baseline}"] = f"{row.figures[US] / figure:.2f}x" if figure else ""
    return cells


def print_table(title: str, rows: list[Row], every_peer: bool) -> None:
    """A column that would be empty is left out."""
    contenders = list(dict.fromkeys(name for row in rows for name in row.figures))
    if not every_peer:
        contenders = [name for name in contenders if name == US or name in REFERENCES]
    lines = [_cells(row, contenders) for row in rows]
    headings = [heading for heading in lines[0] if any(line[heading] for line in lines)]
    lines = [{heading: heading for heading in headings}, dict.fromkeys(headings, "---"), *lines]
    widths = {heading: max(len(line[heading]) for line in lines) for heading in headings}
    print(f"\n### {title}\n")
    for line in lines:
        cells = [line[heading].ljust(widths[heading]) for heading in headings]
        print(f"| {' | '.join(cells)} |", flush=True)


def print_summary(rows: list[Row]) -> None:
    """The mean lead, the worst row, and who was left out."""
    contested = [row for row in rows if row.lead]
    if not contested:
        return
    mean = geometric_mean(row.lead for row in contested)
    worst = min(contested, key=lambda row: row.lead)
    lost = sum(row.lead < 1 for row in contested)
    print(f"\n- Lead over the fastest peer, geometric mean of {len(contested)} rows: {mean:.2f}x.")
    print(f"- Worst row: {worst.lead:.2f}x, {worst.label}. A peer wins {lost} rows.")
    for baseline in (FLOOR, PYDANTIC):
        ratios = [r.figures[US] / r.figures[baseline] for r in rows if baseline in r.figures]
        if ratios:
            times = f"{geometric_mean(ratios):.2f}x"
            print(f"- aitools takes {times} as long as {baseline} by hand, on {len(ratios)} rows.")
    for peer in sorted({peer for row in rows for peer in row.left_out}):
        tools = dict.fromkeys(row.label.partition(":")[0] for row in rows if peer in row.left_out)
        print(f"- Left out, since it cannot make the same call: {peer} on {', '.join(tools)}.")
