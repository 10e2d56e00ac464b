"""The section of a card that gives a model's weights with their intervals."""

import math
from collections.abc import Sequence

from plainrule.models.validation.reporting import Estimate, Weight
from plainrule.reports.cards.summary import decimal, with_interval
from plainrule.reports.render import document as d

_LARGEST_EXPONENT = 20


def weights_section(weights: Sequence[Weight], scale: str) -> d.Section:
    """`scale` is "Odds" or "Hazard"."""
    rows = [
        d.Row(
            [
                d.Cell(weight.label, "opposite to the column alone" if weight.opposite else ""),
                f"{weight.written:z.2f}".replace("-", "−"),
                with_interval(decimal(weight.refitted)),
                with_interval(decimal(_ratio(weight.refitted))),
            ]
        )
        for weight in weights
    ]
    titles = {"As written": 0.8, "Refitted (95% interval)": 1.5, f"{scale} ratio, refitted": 1.5}
    columns = [d.Column(f"Log {scale.lower()} of", width=3), *(d.Column(t, "right", w) for t, w in titles.items())]
    note = (
        "The file's weights are shrunk, so the intervals are those of a refit of the same items without shrinkage, "
        "allowing for repeated rows of one person. They take the items and their shapes as given, although this cohort "
        "chose them: so they are too narrow and too far from zero, and test nothing. A weight is no causal effect."
    )
    if not all(weight.refitted for weight in weights):
        note += " There is no interval where the cohort cannot bound a weight."
    return d.Section("The weights", [d.Table(columns, rows), d.Paragraph(note, small=True)])


def _ratio(weight: Estimate | None) -> Estimate | None:
    if weight is None or weight.high > _LARGEST_EXPONENT:
        return None
    return Estimate(math.exp(weight.value), math.exp(weight.low), math.exp(weight.high))
