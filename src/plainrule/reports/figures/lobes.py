"""A diagram of both hemispheres from the side, with each lobe shaded by its centile."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from plainrule.reports.figures.drawing import area, corners, label, svg
from plainrule.reports.render.document import Figure
from plainrule.reports.render.theme import INK, LINE, LOOKS, MUTED, TEXT_WIDTH_PT, WASH

# The left hemisphere, facing left: each lobe's outline, and the place of its label.
_LOBES = {
    "frontal": ("M88 3C58 0 24 11 8 35C-2 52 4 70 22 73C30 74 36 71 40 66C48 58 60 55 72 52C74 36 84 20 88 3Z", 43, 35),
    "parietal": ("M88 3C112 3 134 13 147 30C140 38 134 47 131 56C112 48 92 47 72 52C74 36 84 20 88 3Z", 110, 26),
    "temporal": (
        "M40 66C48 58 60 55 72 52C92 47 112 48 131 56C128 65 127 74 128 82C106 84 84 96 60 95C42 94 33 78 40 66Z",
        84,
        70,
    ),
    "occipital": (
        "M147 30C158 42 168 58 165 71C162 83 144 83 128 82C127 74 128 65 131 56C134 47 140 38 147 30Z",
        147,
        62,
    ),
}
LOBES = tuple(_LOBES)
_WIDTH, _HEIGHT, _GAP = 166, 98, 30
_SHADES = (
    (1, LOOKS["abnormal"].colour, "Under the 1st centile"),
    (5, "#f0b35a", "1st to 5th"),
    (25, "#fbecc8", "5th to 25th"),
    (float("inf"), WASH, "Over the 25th"),
)


class LobeCentile(NamedTuple):
    centile: float
    text: str


def lobe_diagram(centiles: Mapping[str, LobeCentile]) -> Figure:
    """`centiles` is by names such as `left_frontal`. A lobe that it lacks is left blank."""
    elements = [*_hemisphere("left", centiles), *_hemisphere("right", centiles), *_legend()]
    said = "; ".join(f"{name.replace('_', ' ')} {found.text}" for name, found in centiles.items())
    return Figure(svg(TEXT_WIDTH_PT, _HEIGHT, elements), f"The lobes, shaded by centile: {said}.")


def _hemisphere(side: str, centiles: Mapping[str, LobeCentile]) -> Iterator[str]:
    origin, direction = (1, 1) if side == "left" else (2 * _WIDTH + _GAP, -1)
    for lobe, (outline, x, y) in _LOBES.items():
        found = centiles.get(f"{side}_{lobe}")
        fill = next(colour for below, colour, _ in _SHADES if found.centile < below) if found else "#fff"
        ink, at = "#fff" if fill == _SHADES[0][1] else INK, origin + direction * x
        placed = f'transform="translate({origin} 0) scale({direction} 1)"'
        yield f'<path d="{outline}" {placed} fill="{fill}" stroke="{MUTED}" stroke-width="0.7"/>'
        yield label(at, y, lobe.capitalize(), "middle", ink, 7)
        yield label(at, y + 10, found.text if found else "not known", "middle", ink, 8, bold=True)
    yield label(origin, _HEIGHT - 6, side.capitalize(), "start" if side == "left" else "end", bold=True)


def _legend() -> Iterator[str]:
    left = 2 * _WIDTH + _GAP + 36
    yield label(left, 16, "Cortex of each lobe, centile", bold=True)
    for row, (_, colour, words) in enumerate(_SHADES):
        top = 24 + 13 * row
        yield area(corners(left, top, left + 14, top + 9), LINE)
        yield area(corners(left + 0.5, top + 0.5, left + 13.5, top + 8.5), colour)
        yield label(left + 19, top + 7.2, words, size=7.5)
    yield label(left, 88, "A diagram, not the patient's scan", colour=MUTED, size=7)
