"""A card's charts, as SVG. One point in a chart is one point on the page."""

import warnings
from collections.abc import Callable, Sequence
from io import StringIO
from itertools import count
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plainrule.engine.wording import with_unit
from plainrule.models.validation.results import (
    Assessment,
    CalibrationBin,
    Contender,
    FrontPoint,
    ModelSketch,
    Regression,
)
from plainrule.reports.render.characters import printable, width_em
from plainrule.reports.render.theme import BRAND, INK, LINE, LOOKS, MUTED, SANS, TEXT_WIDTH_PT, WASH

_POINTS_PER_INCH = 72
_LETTERING_PT = 7.5
_THIRD_PT = TEXT_WIDTH_PT / 3
_LINE_PT = 14
_INDENT_PT = 14
_ACCENT = LOOKS["abnormal"].colour
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "plainrule",
    "font.family": "DejaVu Sans",
    "font.size": _LETTERING_PT,
    "text.parse_math": False,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
}


def roc_chart(assessment: Assessment) -> str:
    def draw(axes: Axes) -> None:
        unit_square(axes, "1 − specificity", "Sensitivity")
        axes.plot(*zip(*assessment.roc, strict=True), color=BRAND, linewidth=1.3, clip_on=False)
        if (sensitivity := assessment.figures.sensitivity) and (specificity := assessment.figures.specificity):
            axes.plot(1 - specificity.value, sensitivity.value, "o", color=_ACCENT, markersize=4.5, clip_on=False)

    return svg(draw, TEXT_WIDTH_PT / 2)


def calibration_chart(assessment: Assessment) -> str:
    def draw(axes: Axes) -> None:
        if curve := assessment.calibration_curve:
            stated, observed = zip(*curve, strict=True)
            ends = ([point.low for point in observed], [point.high for point in observed])
            axes.fill_between(stated, *ends, color=LINE, alpha=0.6, linewidth=0)
            axes.plot(stated, [point.value for point in observed], color=INK, linewidth=0.9)
        _calibration_points(axes, assessment.calibration)
        width = 1 / len(assessment.distribution)
        middles = [(at + 0.5) * width for at in range(len(assessment.distribution))]
        for counts, colour, height in zip(
            zip(*assessment.distribution, strict=True), (MUTED, _ACCENT), (-0.1, 0.1), strict=True
        ):
            axes.bar(middles, [height * count / max(1, *counts) for count in counts], 0.8 * width, -0.13, color=colour)
        axes.set(ylim=(-0.25, 1), xticks=[0, 0.25, 0.5, 0.75, 1], yticks=[0, 0.25, 0.5, 0.75, 1])

    return svg(draw, TEXT_WIDTH_PT / 2, 0.4 * TEXT_WIDTH_PT)


def class_calibration_chart(points: Sequence[CalibrationBin]) -> str:
    return svg(lambda axes: _calibration_points(axes, points))


def _calibration_points(axes: Axes, points: Sequence[CalibrationBin]) -> None:
    unit_square(axes, "Stated probability", "Share with the outcome")
    for point in points:
        axes.plot([point.predicted] * 2, [point.observed.low, point.observed.high], color=BRAND, linewidth=0.7)
        axes.plot(point.predicted, point.observed.value, "o", color=BRAND, markersize=3.5, clip_on=False)


def centile_chart(lines: Sequence[tuple[str | None, Sequence[float], Sequence[Sequence[float | None]]]]) -> str:
    """For each sex, its ages and its low, middle and high centile."""

    def draw(axes: Axes) -> None:
        for (sex, ages, centiles), colour, style in zip(lines, (BRAND, _ACCENT), ("-", "--"), strict=False):
            low, median, high = np.array(centiles, float)
            axes.fill_between(ages, low, high, color=colour, alpha=0.13, linewidth=0)
            axes.plot(ages, median, style, color=colour, linewidth=1.1, label=printable(sex or ""))
        axes.set(xlabel="Age (years)", xmargin=0)
        axes.ticklabel_format(axis="y", style="plain", useOffset=False)
        axes.locator_params(nbins=4)
        if len(lines) > 1:
            axes.legend(loc="best", borderaxespad=0.1, labelspacing=0.1, handlelength=1.4)

    return svg(draw)


def decision_chart(assessment: Assessment) -> str:
    cases = sum(point.cases for point in assessment.calibration)
    prevalence = sum(point.cases * point.observed.value for point in assessment.calibration) / cases
    thresholds, benefits = zip(*assessment.net_benefit, strict=True)

    def draw(axes: Axes) -> None:
        everyone = [prevalence - (1 - prevalence) * threshold / (1 - threshold) for threshold in thresholds]
        axes.plot(thresholds, benefits, color=BRAND, linewidth=1.3, label="Model", zorder=3)
        axes.plot(thresholds, everyone, "--", color=MUTED, linewidth=0.8, label="Act on all")
        axes.axhline(0, linestyle=":", color=MUTED, linewidth=0.8, label="Act on none")
        axes.set(xlim=(0, 1), ylim=(-prevalence / 5, prevalence * 1.45), xticks=[0, 0.5, 1])
        axes.set(xlabel="Threshold probability", ylabel="Net benefit")
        axes.legend(loc="upper right", borderaxespad=0, labelspacing=0.2, handlelength=1.5)

    return svg(draw, TEXT_WIDTH_PT / 2)


def size_chart(contenders: Sequence[Contender]) -> str:
    best = max(contenders, key=lambda contender: contender.merit)

    def draw(axes: Axes) -> None:
        axes.axhspan(best.merit - best.standard_error, best.merit, color=LINE, alpha=0.6, linewidth=0)
        for contender in contenders:
            colour, marker = (_ACCENT, "D") if contender.chosen else (BRAND, "o")
            axes.errorbar(
                contender.size,
                contender.merit,
                contender.standard_error,
                fmt=marker,
                color=colour,
                markersize=4,
                linewidth=0.8,
            )
            axes.annotate(contender.family, (contender.size, contender.merit), (5, 2), textcoords="offset points")
        axes.set(xlim=(0, 1.25 * max(contender.size for contender in contenders) + 1), ylabel=best.measure)
        axes.set(xlabel="Size: conditions and weights to read")

    return svg(draw, TEXT_WIDTH_PT / 2)


def front_chart(points: Sequence[FrontPoint]) -> str:
    nodes, chosen = [point.nodes for point in points], next(point for point in points if point.chosen)

    def draw(axes: Axes) -> None:
        axes.plot(nodes, [point.training_error for point in points], "--", color=MUTED, lw=0.8, label="Training rows")
        axes.plot(nodes, [point.held_out_error for point in points], ".-", color=BRAND, lw=1, label="Held-out rows")
        axes.plot(chosen.nodes, chosen.held_out_error, "D", color=_ACCENT, markersize=4.5, clip_on=False)
        axes.set(xlim=(0, nodes[-1] + 1), ylim=(0, None), xlabel="Nodes: numbers, names and operations")
        axes.set(ylabel=chosen.measure)
        axes.legend(loc="best", borderaxespad=0.2, labelspacing=0.2)

    return svg(draw, TEXT_WIDTH_PT / 2)


def estimate_chart(regression: Regression) -> str:
    observed, estimated = zip(*regression.points, strict=True)
    ends = min(*observed, *estimated), max(*observed, *estimated)
    unit = printable(f" ({with_unit('', regression.unit).strip()})" if regression.unit else "")

    def draw(axes: Axes) -> None:
        axes.plot(ends, ends, "--", color=MUTED, linewidth=0.6)
        axes.plot(observed, estimated, "o", color=BRAND, markersize=2.5, markeredgewidth=0, alpha=0.55)
        axes.set(xlabel=f"Observed{unit}", ylabel=f"Estimated{unit}")
        axes.locator_params(nbins=4)

    return svg(draw, 0.4 * TEXT_WIDTH_PT, 0.36 * TEXT_WIDTH_PT)


def lines_in(sketch: ModelSketch) -> int:
    return 1 + sum(map(lines_in, sketch.branches))


def tree_chart(sketch: ModelSketch, binary: bool) -> str:
    """One line for each node, so that long names and deep trees never collide."""
    lines, numbers = lines_in(sketch), count()

    def place(axes: Axes, node: ModelSketch, left: float) -> int:
        line, answer = next(numbers), printable(f"{node.answer}:" if node.answer else "")
        axes.text(left, line, answer, va="center", color=MUTED)
        box = left + (width_em(answer) * _LETTERING_PT + 6 if answer else 2)
        look = LOOKS["abnormal" if binary and node.outcome else "neutral"]
        colours = {"fc": "white", "ec": MUTED} if node.branches else {"fc": look.wash if binary else WASH, "ec": "none"}
        text = printable(f"{node.text}?" if node.branches else node.text)
        axes.text(
            box,
            line,
            text,
            va="center",
            color=INK if node.branches else look.colour,
            bbox={"boxstyle": "round,pad=0.22", "lw": 0.5, **colours},
        )
        for branch in node.branches:
            below = place(axes, branch, left + _INDENT_PT)
            axes.plot([left + 4, left + 4, left + _INDENT_PT - 2], [line + 0.45, below, below], color=MUTED, lw=0.6)
        return line

    def draw(axes: Axes) -> None:
        axes.set(position=(0, 0, 1, 1), xlim=(0, TEXT_WIDTH_PT), ylim=(lines - 0.4, -0.6))
        axes.set_axis_off()
        place(axes, sketch, 1)

    return svg(draw, TEXT_WIDTH_PT, _LINE_PT * lines + 3)


def unit_square(axes: Axes, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], "--", color=MUTED, linewidth=0.6)
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1], xlabel=across, ylabel=up)


def svg(draw: Callable[[Axes], None], width_pt: float = _THIRD_PT, height_pt: float = _THIRD_PT - 8) -> str:
    text = StringIO()
    with rc_context(_STYLE), warnings.catch_warnings():
        # Text stays text, and whoever shows the card supplies the letters that matplotlib's own font lacks.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((width_pt / _POINTS_PER_INCH, height_pt / _POINTS_PER_INCH))
        draw(figure.add_axes((40 / width_pt, 30 / height_pt, 1 - 50 / width_pt, 1 - 36 / height_pt)))
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"]))
    drawing = text.getvalue()
    return drawing[drawing.index("<svg") :].replace("'DejaVu Sans'", SANS)
