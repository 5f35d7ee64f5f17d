#!/usr/bin/env python3
"""Draws one workload's times as SVG bars, with a panel for each run.

Usage: chart.py WORKLOAD FIGURES.json TITLE [FIGURES.json TITLE]... > chart.svg
"""

import json
import sys
from html import escape
from pathlib import Path

LABELS, BARS, ROW, TOP = 150, 440, 26, 44
NAMES = {"floor": "reading the bytes", "duckdb": "DuckDB", "polars": "Polars", "rayon": "memmap2 + rayon"}


def panel(seconds: dict[str, float], title: str, top: int) -> list[str]:
    parts = [f'<text x="12" y="{top + 24}" font-weight="bold">{escape(title)}</text>']
    for row, (name, time) in enumerate(sorted(seconds.items(), key=lambda item: item[1])):
        y, length = top + TOP + ROW * row, BARS * time / max(seconds.values())
        colour, weight = ("#c2410c", "bold") if name == "linefold" else ("#9ca3af", "normal")
        text = f'<text y="{y + 14}" font-weight="{weight}"'
        parts += [
            f'{text} x="{LABELS - 8}" text-anchor="end">{escape(NAMES.get(name, name))}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{length:.1f}" height="18" fill="{colour}"/>',
            f'{text} x="{LABELS + length + 6:.1f}">{time * 1e3:,.0f} ms</text>',
        ]
    return parts


def draw(runs: dict[str, dict[str, float]]) -> str:
    parts, height = [], 0
    for title, seconds in runs.items():
        parts += panel(seconds, title, height)
        height += TOP + ROW * len(seconds)
    start = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABELS + BARS + 90}" height="{height + 12}"',
        ' font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    return "\n".join([*start, *parts, "</svg>"])


def times(figures: str, workload: str) -> dict[str, float]:
    results = json.loads(Path(figures).read_text())[workload]
    return {name: result["seconds"] for name, result in results.items()}


if __name__ == "__main__":
    name, *rest = sys.argv[1:]
    print(draw({title: times(figures, name) for figures, title in zip(rest[::2], rest[1::2], strict=True)}))
