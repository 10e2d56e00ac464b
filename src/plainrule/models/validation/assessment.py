"""Computes a classifier's sensitivity, specificity and AUC, with intervals."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve
from sklearn.tree import DecisionTreeClassifier

from plainrule.arrays import Flags, Floats, Integers
from plainrule.cases.descriptions import Description
from plainrule.cohorts.columns import Column, read_column
from plainrule.cohorts.roles import is_age, is_sex, is_site
from plainrule.cohorts.strength import category_rates, usefulness
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import Target
from plainrule.engine.wording import with_unit
from plainrule.metrics import auc_with_errors
from plainrule.models.rounding import to_precision
from plainrule.models.validation import calibration, intervals
from plainrule.models.validation.answers import NO_ANSWER, Answers
from plainrule.models.validation.cohort_table import subgroups_of
from plainrule.models.validation.intervals import auc, proportion, ratio
from plainrule.models.validation.reporting import FEWEST_PEOPLE
from plainrule.models.validation.results import (
    Assessment,
    Baseline,
    ClassResult,
    Curve,
    Figures,
    Subgroup,
)

_FACTORS: dict[str, Callable[[str], bool]] = {"Sex": is_sex, "Age": is_age, "Site": is_site}
Strata = Mapping[str, Mapping[str, Flags]]
"""For each factor, such as sex, the rows of each of its levels."""
_MOST_POINTS = 200
_STEPS_OF_PROBABILITY = 25
_THRESHOLDS = np.arange(1, 96) / 100


def strata_of(study: Study[Target]) -> Strata:
    """`study` must still hold all the columns of its table."""
    return strata_in(study.frame, study.descriptions, study.people)


def strata_in(table: pd.DataFrame, descriptions: Mapping[str, Description], people: Integers) -> Strata:
    """A level with very few people is left out, since its figures would give their labels away."""
    strata = {}
    for factor, matches in _FACTORS.items():
        for header in filter(matches, table.columns):
            description = replace(descriptions.get(header, Description()), categorical=factor != "Age")
            # Read under the factor's name, since `site_id` would be turned away as an identifier.
            column = read_column(header if factor == "Age" else factor, table[header], description)
            if isinstance(column, Column):
                levels = _levels(column) | {"not recorded": np.isnan(column.values)}
                strata[factor] = {
                    name: rows for name, rows in levels.items() if len(np.unique(people[rows])) >= FEWEST_PEOPLE
                }
                break
    return strata


def _levels(column: Column) -> dict[str, Flags]:
    values, declared = column.values, column.declared
    if declared.categories:
        return {category: values == code for code, category in enumerate(declared.categories)}
    precision = float(np.nanstd(values)) / 4
    low, high = (to_precision(third, precision) for third in np.nanquantile(values, [1 / 3, 2 / 3]))
    return {
        f"under {with_unit(f'{low:g}', declared.unit)}": values < low,
        f"{low:g} to under {high:g}": (values >= low) & (values < high),
        f"{high:g} and over": values >= high,
    }


def baselines(
    study: Study, answers: Answers, held_out: Sequence[Integers], sexes: Mapping[str, Flags]
) -> tuple[Baseline, ...]:
    """Each rival is judged on the cases that the model answered. Sex is one even if the model may not read it."""
    answered = answers.classes != NO_ANSWER
    if not answered.any():
        return ()
    truth, people, predicted = study.target.codes[answered], study.people[answered], answers.rows(answered)
    commonest = int(np.bincount(truth).argmax())
    detail = f"always {study.target.classes[commonest].phrase}"
    rivals = [_compared("the majority class", detail, predicted, np.full(len(truth), commonest), None, truth, people)]
    learned = {}
    if study.columns and len(held_out) > 1:
        learned["the best single column"] = _best_column(study, held_out)
    if len(sexes) > 1 and len(held_out) > 1 and not any(is_sex(detail) for *_, detail in learned.values()):
        learned["sex alone"] = (*_by_level(study, list(sexes.values()), held_out), "")
    for name, (classes, scores, detail) in learned.items():
        ranked = scores[answered] if study.target.binary else None
        rivals.append(_compared(name, detail, predicted, classes[answered], ranked, truth, people))
    return tuple(rivals)


def _compared(
    name: str,
    detail: str,
    answers: Answers,
    classes: Integers,
    scores: Floats | None,
    truth: Integers,
    people: Integers,
) -> Baseline:
    accuracy = intervals.proportion(classes == truth, people)
    both = ~np.isnan(answers.scores[:, -1])
    area = None if scores is None else intervals.auc(scores[both], truth[both] == 1, people[both])
    # Where gaps leave most answers without a probability, the few that have one cannot speak for the model.
    if scores is not None and len(np.unique(truth[both])) == 2 and both.mean() >= 0.5:
        ours, our_errors = auc_with_errors(answers.scores[both, 1], truth[both] == 1)
        theirs, their_errors = auc_with_errors(scores[both], truth[both] == 1)
        lead = intervals.difference(ours - theirs, our_errors - their_errors, people[both])
        return Baseline(name, detail, "AUC", lead, accuracy, area)
    gains = (answers.classes == truth).astype(float) - (classes == truth)
    lead = intervals.difference(float(gains.mean()), (gains - gains.mean()) / len(gains), people)
    return Baseline(name, detail, "accuracy", lead, accuracy, area)


def _best_column(study: Study, held_out: Sequence[Integers]) -> tuple[Integers, Floats, str]:
    """Each row's class and score by the column, and the cutoffs, that were best without its fold."""
    classes, scores, chosen = np.empty(len(study), np.intp), np.empty(len(study)), Counter[str]()
    count = len(study.target.classes)
    for rows in held_out:
        training = np.delete(np.arange(len(study)), rows)
        labels = study.target.codes[training]
        flags = [labels == code for code in range(study.target.binary, count)]
        column = max(study.columns, key=lambda column: sum(usefulness(column.rows(training), flag) for flag in flags))
        features = np.column_stack([_centiles(column, training, flag) for flag in flags])
        stump = DecisionTreeClassifier(max_leaf_nodes=count, random_state=0).fit(features[training], labels)
        classes[rows], scores[rows] = stump.predict(features[rows]), features[rows, 0]
        chosen[column.header] += 1
    ((header, folds),) = chosen.most_common(1)
    return classes, scores, header if folds == len(held_out) else f"{header} in {folds} of {len(held_out)} folds"


def _by_level(study: Study, levels: Sequence[Flags], held_out: Sequence[Integers]) -> tuple[Integers, Floats]:
    """Each row's class and score from the commonest class of its level, as counted without its fold."""
    level, codes = np.argmax(levels, axis=0), study.target.codes
    classes, scores = np.empty(len(study), np.intp), np.empty(len(study))
    for rows in held_out:
        counts = np.zeros((len(levels), len(study.target.classes)))
        np.add.at(counts, (np.delete(level, rows), np.delete(codes, rows)), 1)
        overall = counts.sum(axis=0) / counts.sum()
        shares = (counts + overall) / (counts.sum(axis=1, keepdims=True) + 1)
        # A share itself would differ from fold to fold, and so rank people of one level against each other.
        classes[rows], scores[rows] = shares.argmax(axis=1)[level[rows]], shares[level[rows], -1] > overall[-1]
    return classes, scores


def _centiles(column: Column, training: Integers, flag: Flags) -> Floats:
    """Each row's place among the training rows, rising with the class, so that folds compare."""
    values = column.values
    if column.declared.categories:
        rates = np.append(category_rates(column.rows(training), flag), np.nan)
        values = rates[np.nan_to_num(values, nan=-1).astype(np.intp)]
    centred = centred_ranks(values, training)
    return centred if centred[training] @ (flag - flag.mean()) >= 0 else -centred


def centred_ranks(values: Floats, training: Integers) -> Floats:
    """Each row's place among the training rows, from -0.5 to 0.5. A gap is the median."""
    known = np.sort(values[training][~np.isnan(values[training])])
    places = (np.searchsorted(known, values) + np.searchsorted(known, values, side="right")) / max(1, 2 * len(known))
    return np.where(np.isnan(values), 0, places - 0.5)


def assess(method: str, study: Study, answers: Answers, held_out: Sequence[Integers], strata: Strata) -> Assessment:
    """`held_out` holds the folds on which the baselines are learned and tested."""
    truth, people, binary = study.target.codes, study.people, study.target.binary
    positive = 1 if binary else None
    # With more than two classes, a subgroup's figures are not parted by class.
    members, answered = [truth == 0, truth == 1] if binary else [], answers.classes != NO_ANSWER
    counted = [*members, *(rows & known for rows in members for known in (answered, ~np.isnan(answers.scores[:, -1])))]
    subgroups = (
        Subgroup(factor, name, figures(answers.rows(rows), truth[rows], people[rows], positive))
        for factor, name, rows in subgroups_of(strata, counted, people)
    )
    found = Assessment(
        method,
        study.head_count,
        figures(answers, truth, people, positive),
        tuple(_classes(study, answers)),
        baselines(study, answers, held_out, strata.get("Sex", {})),
        tuple(subgroups),
        tuple(Counter(answers.reasons[answers.classes == NO_ANSWER].tolist()).most_common()),
    )
    if not (binary and found.figures.auc):
        return found
    scored = ~np.isnan(answers.scores[:, 1])
    scores, ill = answers.scores[scored, 1], truth[scored] == 1
    found = replace(found, roc=_roc(scores, ill))
    if not answers.are_probabilities:
        return found
    counts = (np.histogram(scores[rows], _STEPS_OF_PROBABILITY, (0, 1))[0].tolist() for rows in (~ill, ill))
    return replace(
        found,
        calibration=tuple(calibration.bins(scores, ill, people[scored])),
        calibration_curve=calibration.smooth_curve(scores, ill, people[scored]),
        distribution=tuple(zip(*counts, strict=True)),
        net_benefit=net_benefit(scores, ill),
    )


def figures(answers: Answers, truth: Integers, people: Integers, positive: int | None) -> Figures:
    """With `positive`, also the figures of that class against the others."""
    answered, right = answers.classes != NO_ANSWER, answers.classes == truth
    undetermined, of_all = proportion(~answered, people), proportion(right, people)
    assert undetermined
    assert of_all
    overall = Figures(len(truth), undetermined, of_all, proportion(right[answered], people[answered]))
    if positive is None:
        return overall
    area = auc(answers.scores[:, positive], truth == positive, people)
    if answers.are_probabilities:
        agreement = calibration.calibration_of(answers.scores[:, positive], truth == positive, people)
        overall = replace(overall, calibration=agreement)
    class_only = int(np.count_nonzero(answered & np.isnan(answers.scores[:, positive])))
    ill, called, people = truth[answered] == positive, answers.classes[answered] == positive, people[answered]
    return replace(
        overall,
        sensitivity=proportion(called[ill], people[ill]),
        specificity=proportion(~called[~ill], people[~ill]),
        positive_predictive_value=proportion(ill[called], people[called]),
        negative_predictive_value=proportion(~ill[~called], people[~called]),
        positive_likelihood_ratio=ratio(called[ill], people[ill], called[~ill], people[~ill]),
        negative_likelihood_ratio=ratio(~called[ill], people[ill], ~called[~ill], people[~ill]),
        auc=area,
        class_only=class_only,
    )


def net_benefit(chances: Floats, ill: Flags) -> Curve:
    """At each threshold, true positives less false ones weighed by its odds, for each case (Vickers and Elkin 2006)."""
    true, false = (rows.sum() - np.searchsorted(np.sort(chances[rows]), _THRESHOLDS) for rows in (ill, ~ill))
    benefit = (true - false * _THRESHOLDS / (1 - _THRESHOLDS)) / len(ill)
    return tuple(zip(_THRESHOLDS.tolist(), benefit.tolist(), strict=True))


def _classes(study: Study, answers: Answers) -> Iterator[ClassResult]:
    truth, count = study.target.codes, len(study.target.classes)
    for code, category in enumerate(study.target.classes):
        given = np.bincount(answers.classes[truth == code] % (count + 1), minlength=count + 1)
        found, known = figures(answers, truth, study.people, code), ~np.isnan(answers.scores[:, code])
        drawn = found.calibration and not study.target.binary
        bins = calibration.bins(answers.scores[known, code], truth[known] == code, study.people[known]) if drawn else ()
        yield ClassResult(category.phrase, tuple(given.tolist()), found, tuple(bins))


def _roc(scores: Floats, ill: Flags) -> Curve:
    false, true, _ = roc_curve(ill, scores)
    kept = np.unique(np.linspace(0, len(false) - 1, _MOST_POINTS).round().astype(int))
    return tuple(zip(false[kept].tolist(), true[kept].tolist(), strict=True))
