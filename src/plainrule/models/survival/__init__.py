"""A sparse Cox score, with the risk of an event at stated horizons."""

from plainrule.models.families import DIRECTION, Family, Setting

SURVIVAL = Family(
    "survival",
    "Survival",
    "A few hazard ratios, summed to the risk of an event at stated times.",
    (Setting("max_measurements", "count", "The most columns that the score may use. [default: 12]"), DIRECTION),
)
"""It is not among the families that learn from one column, and so takes no part in `auto` and `compare`."""
