"""A survival card's charts: Kaplan-Meier curves with their numbers at risk, and calibration at a horizon."""

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from plainrule.models.validation.survival_results import HorizonResult, RiskAssessment
from plainrule.reports.charts.validation import svg
from plainrule.reports.render.characters import printable
from plainrule.reports.render.theme import BRAND, INK, LOOKS, MUTED, TEXT_WIDTH_PT

_LINE_PT, _CURVES_PT, _AXIS_PT, _LEFT_PT = 11, 150, 42, 105
# From the highest risk down. Each differs in its dashes too, for print in grey.
_LINES = ((LOOKS["abnormal"].colour, "-"), (INK, "--"), (BRAND, "-."), (MUTED, ":"))


def survival_chart(assessment: RiskAssessment) -> str:
    groups = assessment.groups
    below = _AXIS_PT + _LINE_PT * len(groups)
    height = _CURVES_PT + below + 6

    def under(axes: Axes, text: str, line: int, time: float | None, colour: str) -> None:
        """Writes in the table of numbers at risk, in its margin if there is no time."""
        across, align = (4 - _LEFT_PT, "left") if time is None else (0, "center")
        place, offset = (time or 0, 0), (across, 4 - _AXIS_PT - _LINE_PT * line)
        axes.annotate(text, place, offset, textcoords="offset points", ha=align, color=colour, annotation_clip=False)

    def draw(axes: Axes) -> None:
        left = _LEFT_PT / TEXT_WIDTH_PT
        axes.set(position=(left, below / height, 0.97 - left, _CURVES_PT / height))
        under(axes, "Number at risk", 0, None, MUTED)
        for at, group in enumerate(groups):
            colour, dashes = _LINES[(len(groups) - 1 - at) % len(_LINES)]
            times, shares = zip(*group.survival, strict=True)
            ends = [share.low for share in shares], [share.high for share in shares]
            axes.fill_between(times, *ends, step="post", color=colour, alpha=0.12, linewidth=0)
            name = printable(group.name)
            axes.step(times, [share.value for share in shares], dashes, where="post", color=colour, lw=1.2, label=name)
            for time, text in [(None, name), *((time, f"{count:,}") for time, count in group.at_risk)]:
                under(axes, text, at + 1, time, colour)
        axes.axvline(assessment.horizons[0].time, color=MUTED, linewidth=0.6, linestyle=":")
        axes.set(xlim=(0, None), ylim=(0, 1.01), xticks=[time for time, _ in groups[0].at_risk])
        axes.set(xlabel=f"{(assessment.unit or 'time').capitalize()} of follow-up")
        axes.set(ylabel="Alive" if assessment.event == "death" else "Free of the event")
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.legend(loc="best", borderaxespad=0.3, labelspacing=0.2)

    return svg(draw, TEXT_WIDTH_PT, height)


def risk_calibration_chart(horizon: HorizonResult) -> str:
    top = min(1, 1.05 * max(max(stated, observed.high) for stated, observed in horizon.calibration))

    def draw(axes: Axes) -> None:
        axes.plot([0, top], [0, top], "--", color=MUTED, linewidth=0.6)
        for stated, observed in horizon.calibration:
            axes.plot([stated] * 2, [observed.low, observed.high], color=BRAND, linewidth=0.7)
            axes.plot(stated, observed.value, "o", color=BRAND, markersize=3.5, clip_on=False)
        axes.set(xlim=(0, top), ylim=(0, top), xlabel=f"Stated risk {horizon.phrase}", ylabel="Observed risk")
        axes.locator_params(nbins=4, steps=[1, 2, 2.5, 5, 10])
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")

    return svg(draw)
