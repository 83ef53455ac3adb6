"""The comparison as an SVG of bars."""

from benchmarks.measure import Cost

_WIDTH, _LABELS, _ROW = 720, 220, 22
_COLOURS = {
    "podreduce": "#0b7a75",
    "PySpark": "#d9822b",
    "Polars": "#4a6fd0",
    "Daft": "#8a94a0",
}


def draw(results: dict[str, dict[str, Cost]]) -> str:
    walls = {
        workload: _walls(costs) for workload, costs in results.items() if "pyarrow" not in costs
    }
    longest = max(wall for each in walls.values() for wall in each.values())
    shapes, y = [], 34
    for workload, each in walls.items():
        shapes.append(f'<text x="12" y="{y + 14}" font-weight="bold">{workload}</text>')
        for name, wall in each.items():
            length = (_WIDTH - _LABELS - 70) * wall / longest
            shapes += [
                f'<text x="{_LABELS - 8}" y="{y + 14}" text-anchor="end">{name}</text>',
                f'<rect x="{_LABELS}" y="{y}" width="{length:.0f}" height="18" '
                f'fill="{_COLOURS[name]}"/>',
                f'<text x="{_LABELS + length + 6:.0f}" y="{y + 14}">{wall:.1f} s</text>',
            ]
            y += _ROW
        y += _ROW // 2
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {y}" '
            'font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="white"/>',
            '<text x="12" y="20">Wall time on two cores; shorter is better</text>',
            *shapes,
            "</svg>\n",
        ]
    )


def _walls(costs: dict[str, Cost]) -> dict[str, float]:
    """The best way of each system."""
    ways = {
        system: [c.wall for name, c in costs.items() if name.startswith(system)]
        for system in _COLOURS
    }
    return {system: min(walls) for system, walls in ways.items() if walls}
