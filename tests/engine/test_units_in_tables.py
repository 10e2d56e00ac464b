import numpy as np
import pandas as pd
import pytest

import plainrule
from plainrule.cohorts.roles import is_age
from plainrule.engine.batch import Batch, Sheet
from plainrule.engine.column_intake import take_batch

RULES = plainrule.RuleSet.parse(
    """format 2
ruleset amounts version 1.0.0
input volume in mm3, plausible 0 to 5000000
input creatinine in mg/dL, plausible 0.1 to 30, where 1 mg/dL is 88.4 umol/L
define size in mm3 as volume
define level in mg/dL as creatinine
"""
)


@pytest.mark.parametrize("header", ["creatinine_unit", "unit"])
def test_a_column_of_units_is_read_in_python_too(header):
    rows = [
        {"creatinine": 22.1, header: "umol/L"},
        {"creatinine": 22.1, header: "mg/dL"},
        {"creatinine": 1, header: None},
    ]
    assert [RULES.evaluate(row).number("level") for row in rows] == [0.25, 22.1, 1]
    assert RULES.evaluate_table(pd.DataFrame(rows))["level"].tolist() == [0.25, 22.1, 1]


@pytest.mark.parametrize("kind", [float, str])
@pytest.mark.parametrize(("header", "name"), [("volume (mL)", "volume"), ("creatinine (umol/L)", "creatinine")])
def test_a_column_is_converted_to_the_same_bits_as_each_of_its_cells(header, name, kind):

    draw = np.random.default_rng(0)
    numbers = [round(draw.lognormal(3, 3), draw.integers(0, 10)) for _ in range(2000)] + [0, -999, 4.001, 1e300]
    cells = np.array(list(map(kind, numbers)), float if kind is float else np.dtypes.StringDType())
    taken = take_batch(Batch(np.arange(len(cells)), (Sheet("", {header: cells}),)), RULES.intake, RULES.plan)
    alone = [RULES.evaluate({header: cell}).number(name) for cell in cells.tolist()]
    np.testing.assert_array_equal(taken.inputs[name].values, np.array(alone, float))


def test_in_before_a_unit_is_part_of_a_name_only_where_an_input_is_called_so():
    rules = plainrule.RuleSet.parse(
        "format 1\nruleset fluids version 1.0.0\ninput age in years\ninput fluid in mL\ninput fluid_in in mL\n"
        "define total in mL as fluid + fluid_in"
    )
    trace = rules.evaluate({"Age in months": 18, "fluid_in_ml": 5})
    assert [trace.number(name) for name in ("age", "fluid", "fluid_in")] == [1.5, None, 5]
    assert is_age("Age_in_years")
