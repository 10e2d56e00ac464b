"""Reading times, events and horizons, and finding a follow-up time among the predictors."""

import numpy as np
import pandas as pd
import pytest

from plainrule.cases.descriptions import Description
from plainrule.cohorts.follow_up import follow_up_columns
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import read_target
from plainrule.cohorts.times import TimeColumn, read_horizons
from plainrule.errors import PlainruleError


def target(labels, header="status", positive=(), times=None, time_header="days", unit=None):
    times = np.arange(len(labels)) + 2.0 if times is None else np.array(times, object)
    column = TimeColumn.read(time_header, times, Description(), unit)
    return column.with_events(header, np.array(labels, object), positive, Description())


@pytest.mark.parametrize(
    ("header", "censored", "event", "phrase"),
    [
        ("status", 0, 1, "the event"),
        ("DEATH_EVENT", 0.0, 1.0, "death"),
        ("relapsed", "No", "Yes", "relapse"),
        ("stroke", False, True, "stroke"),
        ("vital status", "Alive", "Dead", "death"),
        ("OS_STATUS", "0:LIVING", "1:DECEASED", "death"),
        ("outcome", "censored", "dementia", "dementia"),
        ("outcome", "no recurrence", "recurrence", "recurrence"),
        ("outcome", "stable", "converted", "conversion"),
    ],
)
def test_an_event_is_read_as_people_code_it(header, censored, event, phrase):
    found = target([censored, event, None, event], header)
    assert (found.strata.tolist(), found.phrase) == ([0, 1, -1, 1], phrase)


@pytest.mark.parametrize(
    ("header", "labels"),
    [
        ("status", [1, 2]),
        ("status", [0, 1, 2]),
        ("censored", [0, 1]),
        ("alive", ["yes", "no"]),
        ("vital_status", [0, 1]),
        ("outcome", ["alive", "transplant", "dead"]),
        ("outcome", ["A", "B"]),
    ],
)
def test_an_event_that_could_be_either_label_must_be_named(header, labels):
    with pytest.raises(PlainruleError, match="name the event's label with `positive`"):
        target(labels, header)
    assert target(labels, header, [labels[0]]).events.tolist() == [True] + [False] * (len(labels) - 1)


@pytest.mark.parametrize(
    ("header", "times", "stated", "unit"),
    [
        ("OS_MONTHS", [3, 4], None, "months"),
        ("Follow-up (yr)", [3, 4], None, "years"),
        ("time", ["3 weeks", "28 days", "5 weeks"], None, "weeks"),
        ("time", [3, 4], "d", "days"),
        ("time", [3, 4], None, None),
    ],
)
def test_the_unit_of_time_comes_from_the_header_the_cells_or_the_user(header, times, stated, unit):
    found = target([1] * len(times), times=times, time_header=header, unit=stated)
    assert (found.unit, found.times[:2].tolist()) == (unit, [3, 4])


@pytest.mark.parametrize(
    ("times", "unit", "said"),
    [
        ([5, -2, 7], None, "negative in 1 of the rows"),
        (["2020-01-03", "2021-05-06", "2021-07-01"], None, "for dates"),
        ([5, 6, 7, 8, 9, ">60"], None, "some cells hold none"),
        ([5, 6], "months", "said to be in days and months"),
        ([5, 6], "m", "cannot be in `m`"),
    ],
)
def test_times_that_cannot_be_follow_up_are_refused(times, unit, said):
    with pytest.raises(PlainruleError, match=said):
        target([1] * len(times), times=times, unit=unit)


def test_a_time_of_zero_is_kept_and_a_code_is_a_gap():
    found = target([1] * 42, times=[0, -999, *range(300, 340)])
    assert (found.times[0], found.strata[:3].tolist()) == (0, [1, -1, 1])


@pytest.mark.parametrize(("text", "days"), [("5y", 1826.25), ("6 Months", 182.625), ("2-week", 14), (90, 90)])
def test_a_horizon_is_found_in_the_unit_of_the_column(text, days):
    assert read_horizons(text, "days")[0].time_in(target([1, 1], times=[5, 4000])) == days


def test_follow_up_of_365_days_reaches_a_year():
    assert read_horizons("1y", "days")[0].time_in(target([1, 0], times=[5, 365])) == 365


@pytest.mark.parametrize("text", ["5m", "0y", "-1", "1,5y", "1,825", "soon", "", "nan"])
def test_a_horizon_that_could_be_misread_is_refused(text):
    with pytest.raises(PlainruleError, match="is no horizon"):
        read_horizons(text, "days")


def suspects(frame, labels, header="event"):
    labels = read_target(header, np.asarray(labels), [], Description())
    return follow_up_columns(Study.of(frame, labels, np.arange(len(frame)), {}))


RANDOM = np.random.default_rng(0)
ILL = RANDOM.random(300) < 0.4


@pytest.mark.parametrize(
    "header",
    ["followup_months", "Follow-up (days)", "OS.time", "futime", "days_to_death", "months to dx", "age at death"],
)
def test_a_header_shows_a_follow_up_time_whatever_its_values(header):
    assert suspects(pd.DataFrame({header: RANDOM.uniform(1, 60, 300)}), ILL, "dx") == [header]


@pytest.mark.parametrize("name", ["gbsg2", "heart-failure", "support2"])
def test_real_follow_up_is_found_under_any_header_and_nothing_beside_it(data, name):
    frame = pd.read_csv(data / "survival" / f"{name}.csv", nrows=1500).rename(columns={"time": "x9"})
    assert suspects(frame.drop(columns="event"), frame["event"]) == ["x9"]


def test_follow_up_that_ends_on_one_day_is_found_with_no_help_from_any_header():
    times = RANDOM.exponential(50, 300)
    assert suspects(pd.DataFrame({"v3": np.minimum(times, 36).round(1)}), times < 36, "y") == ["v3"]


def test_follow_up_is_found_beside_competing_events_too():
    assert suspects(pd.DataFrame({"time": RANDOM.uniform(1, 60, 300)}), np.arange(300) % 3, "status") == ["time"]


def test_a_time_that_is_named_after_the_target_is_follow_up_if_the_events_come_sooner():
    columns = {"t.tdm": RANDOM.gamma(2, 30 - 20 * ILL), "tdm_size": RANDOM.gamma(2, 30 - 20 * ILL)}
    assert suspects(pd.DataFrame(columns), ILL, "e.tdm") == ["t.tdm"]


def test_other_times_and_other_protective_measurements_are_innocent():
    columns = {
        "prothrombin_time": RANDOM.normal(12 + ILL, 1),
        "time_to_peak": RANDOM.gamma(3, 2 - ILL / 2),
        "disease_duration_years": RANDOM.gamma(2, 3 + 2 * ILL),
        "education_years": RANDOM.integers(6, 21 - 3 * ILL),
        "followup_mmse": RANDOM.integers(10, 31, 300),
        "cd4": RANDOM.gamma(2 - ILL, 150),
        "barthel": 5 * RANDOM.normal(18 - 8 * ILL, 6).round().clip(0, 20),
        "share": RANDOM.beta(1, 1 + ILL),
        "walked (m)": RANDOM.uniform(0, 600 - 300 * ILL),
    }
    assert suspects(pd.DataFrame(columns), ILL, "death") == []


@pytest.mark.parametrize(("header", "low", "high"), [("HR", 0, 180), ("year", 1995, 2004), ("T", 1, 5)])
def test_a_heart_rate_a_calendar_year_and_a_stage_are_no_follow_up(header, low, high):
    assert suspects(pd.DataFrame({header: np.random.default_rng(1).integers(low, high, 300)}), ILL, "death") == []
