"""Draws the results of `compare` as an SVG picture: a bar for each ratio, on a scale that doubles at each line."""

import math
from dataclasses import dataclass

LOWEST, HIGHEST = 0.25, 32
LEFT, TOP, WIDTH, ROW = 150, 64, 560, 22
AHEAD, BEHIND, INK = "#2a7f62", "#c8553d", "#222"
PEER_MARKS = {"Go": "●", "Tokio": "▲"}


@dataclass
class Row:
    name: str
    unit: str
    # By VM or peer. Lower is better.
    values: dict[str, float]

    def ratio(self, side: str) -> float:
        """How many times better weft does than `side`."""
        return self.values[side] / self.values["weft"]


def x_of(ratio: float) -> float:
    return LEFT + WIDTH * math.log(min(max(ratio, LOWEST), HIGHEST) / LOWEST, HIGHEST / LOWEST)


def text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def draw(rows: list[Row]) -> str:
    right, bottom = LEFT + WIDTH + 90, TOP + ROW * len(rows)
    legend = "".join(f", {mark} {peer}" for peer, mark in PEER_MARKS.items() if any(peer in row.values for row in rows))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {right} {bottom + 12}" width="{right}"'
        f' font-family="sans-serif" font-size="13" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(right / 2, 24, f"How many times better weft does than HotSpot 25 (bars){legend}", "middle"),
    ]
    for power in range(int(math.log2(LOWEST)), int(math.log2(HIGHEST)) + 1):
        x = x_of(2**power)
        parts.append(f'<path d="M{x:.0f} {TOP - 4}V{bottom}" stroke="{"#ddd" if power else INK}"/>')
        parts.append(text(x, TOP - 10, f"{2**power:g}×", "middle"))
    for index, row in enumerate(rows):
        y, ratio = TOP + ROW * index, row.ratio("HotSpot")
        start, end = sorted([x_of(1), x_of(ratio)])
        colour = AHEAD if ratio >= 1 else BEHIND
        parts.append(f'<rect x="{start:.0f}" y="{y + 3}" width="{end - start:.0f}" height="16" fill="{colour}" opacity=".75"/>')
        parts += [text(LEFT - 10, y + 16, row.name, "end"), text(right - 12, y + 16, f"{ratio:.2f}×", "end")]
        parts += [text(x_of(row.ratio(peer)), y + 15, mark, "middle") for peer, mark in PEER_MARKS.items() if peer in row.values]
    return "\n".join([*parts, "</svg>\n"])
