#!/usr/bin/env python3
"""Draws one workload's times as SVG bars: chart.py FIGURES.json WORKLOAD TITLE > chart.svg"""

import json
import sys
from html import escape
from pathlib import Path

LABELS, BARS, ROW, TOP = 150, 440, 26, 44
NAMES = {"floor": "reading the bytes", "duckdb": "DuckDB", "polars": "Polars", "rayon": "memmap2 + rayon"}


def draw(seconds: dict[str, float], title: str) -> str:
    width, height = LABELS + BARS + 90, TOP + ROW * len(seconds) + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"',
        ' font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="12" y="24" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (name, time) in enumerate(sorted(seconds.items(), key=lambda item: item[1])):
        y, length = TOP + ROW * row, BARS * time / max(seconds.values())
        colour, weight = ("#c2410c", "bold") if name == "linefold" else ("#9ca3af", "normal")
        text = f'<text y="{y + 14}" font-weight="{weight}"'
        parts += [
            f'{text} x="{LABELS - 8}" text-anchor="end">{escape(NAMES.get(name, name))}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{length:.1f}" height="18" fill="{colour}"/>',
            f'{text} x="{LABELS + length + 6:.1f}">{time * 1e3:,.0f} ms</text>',
        ]
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    figures, workload, heading = sys.argv[1:]
    results = json.loads(Path(figures).read_text())[workload]
    print(draw({name: result["seconds"] for name, result in results.items()}, heading))
