import math

import pandas as pd
import pytest

from plainrule import load
from plainrule.engine.examples import failed_examples
from plainrule.rules.likelihood import value_at_ratio

RULES = load("alzheimer-mtl")


def with_volume(mtl):
    volumes = [name for name in RULES.plan.inputs if name != "age"]
    return RULES.evaluate({"age": 70} | dict.fromkeys(volumes, mtl / 8), measured_with="FreeSurfer")


def test_its_examples_pass():
    assert list(failed_examples(RULES)) == []


@pytest.mark.parametrize(
    ("mtl", "log_ratio"), [(12000, 3.4135), (14697.2, 1.0491), (16000, 0.1122), (17943.8, -1.0373), (20000, -1.9296)]
)
def test_the_ratio_follows_the_published_gaussians(mtl, log_ratio):
    assert math.log(with_volume(mtl).values["likelihood_ratio"]) == pytest.approx(log_ratio, abs=5e-5)


def test_the_cutoff_is_where_the_densities_cross():
    assert value_at_ratio(*RULES.checked.logic.likelihoods[0].densities) == pytest.approx(16169.7, abs=0.05)
    outcomes = [with_volume(mtl).decisions["impression"].outcome for mtl in (16169.6, 16169.7)]
    assert outcomes == ["low_volume", "volume_not_low"]


def test_the_oasis_figures_that_it_states(data):
    cohort = pd.read_csv(data / "oasis" / "oasis1.csv")
    results = RULES.evaluate_table(cohort, measured_with="FreeSurfer")
    assert (results["impression"] == "undetermined").sum() == 198
    older = cohort["age"] >= 60
    counts = pd.crosstab(results["impression"][older], cohort["dementia"][older])
    assert counts.loc["low_volume"].tolist() == [70, 89]
    assert counts.loc["volume_not_low"].tolist() == [25, 4]
