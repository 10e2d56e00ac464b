"""A count or rating on which most people tie raises no false alarm, and a real shift in it still does."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import plainrule
from plainrule.engine.batch import Batch, Sheet
from plainrule.models.drift.scale import observe
from plainrule.models.drift.shifts import measurements, reference_scales, shifts
from plainrule.models.drift.summaries import with_reference
from plainrule.rules.syntax import Group

RULES = """format 2
ruleset stay version 1.0.0
input age in years, plausible 0 to 120
input visits plausible 0 to 100000
define total as visits + age / (1 years)
"""


def patients(usual, step, seed):
    """Two thirds have the usual value. The others have more, the more so the younger."""
    random = np.random.default_rng(seed)
    age = np.maximum(95 - random.gamma(3, 9, 900), 18).round()
    more = (random.random(900) < (95 - age) / 80) * random.geometric(0.2, 900)
    return pd.DataFrame({"age": age, "visits": usual + step * more})


def shifted(home, table):
    rules = with_reference(plainrule.RuleSet.parse(RULES), home, {Group("everyone", 900): np.ones(900, bool)})
    batch = Batch(np.arange(900), tuple(Sheet(name, {name: table[name].to_numpy()}) for name in table))
    found = measurements(reference_scales(rules), observe(rules, batch, ["visits"]))
    return [shift.direction for shift in shifts(found, np.arange(900))]


def test_a_long_tail_from_zero_is_given_no_trend_that_would_move_its_median():
    random = np.random.default_rng(0)
    home, later = (
        pd.DataFrame({"age": age, "visits": np.floor(np.exp(random.normal(3 - (age - 68) / 20, 1.8))).clip(0, 9e4)})
        for age in (patients(0, 0, seed).age for seed in (0, 1))
    )
    assert shifted(home, later) == []


@pytest.mark.parametrize(("usual", "step"), [(1, 1), (0, 1), (15, -0.25), (1.234, 5), (0.37, 100)])
def test_ties_at_a_centile_are_not_beyond_it(usual, step):
    home, later = patients(usual, step, 0), patients(usual, step, 1)
    assert shifted(home, later) == []
    assert shifted(home, later.assign(visits=later.visits + 3 * step)) == [np.sign(step)]


@pytest.mark.parametrize(("sds", "found"), [(0.03, []), (0.15, []), (-0.15, []), (0.6, [1]), (-0.6, [-1])])
def test_cases_that_are_much_alike_differ_only_if_they_are_well_away_from_the_median(sds, found):
    spread = np.random.default_rng(0).permutation(norm.ppf((np.arange(900) + 0.5) / 900))
    home = pd.DataFrame({"age": 70.0, "visits": 1000 + 50 * spread})
    assert shifted(home, home.assign(visits=1000 + 50 * sds + spread / 10)) == found
