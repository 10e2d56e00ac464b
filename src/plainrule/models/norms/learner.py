"""Learns a rule file of norms from healthy controls, and checks its calibration on held-out ones."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.model_selection import KFold
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from plainrule.arrays import Floats
from plainrule.cases.descriptions import Description
from plainrule.cohorts.columns import Column, Unusable, has_unnamed_codes, read_column, unnamed_codes_error
from plainrule.cohorts.naming import named_inputs
from plainrule.cohorts.roles import is_age, is_sex, is_site, name_and_unit
from plainrule.engine import RuleSet
from plainrule.engine.cells import CellReader
from plainrule.errors import Option, PlainruleError
from plainrule.models.base import ShownAsItsRules
from plainrule.models.drafting.draft import Inputs, with_range, with_tools
from plainrule.models.drafting.examples import with_examples_answered
from plainrule.models.drift.summaries import with_reference
from plainrule.models.norms.statements import (
    Covariate,
    Covariates,
    example,
    finding,
    fit_norm,
    is_continuous,
    requirements,
)
from plainrule.models.validation.answers import run
from plainrule.neuro.anatomy import structure_name
from plainrule.rules import syntax as s
from plainrule.words import listed


@dataclass(repr=False, eq=False)
class Norms(ShownAsItsRules, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fits the median and spread of measurements by age, and by sex and head size where the table has them.

    `of` names the measurements; by default they are all the continuous columns. Every row is a healthy person.
    `transform` gives z scores, through the written `rule_set_`.
    """

    of: Sequence[str] = ()

    def fit(self, X: pd.DataFrame, y: None = None, descriptions: Mapping[str, Description] | None = None) -> Self:
        if not isinstance(X, pd.DataFrame):
            raise PlainruleError("X must be a data frame, since age, sex and head size are found by their names")
        described = descriptions or {}
        read = {
            str(header): read_column(str(header), X[header], described.get(str(header), Description())) for header in X
        }
        covariates = _covariates(read, X)
        measures = list(_measures(read, [self.of] if isinstance(self.of, str) else self.of))
        columns = tuple(replace(column, declared=with_range(column)) for column in (*covariates.values(), *measures))
        inputs = Inputs(columns, tuple(named_inputs(columns, _distinct_headers(X), ["centiles"])))
        by = Covariates(**{role: Covariate(inputs[column], column.values) for role, column in covariates.items()})
        with threadpool_limits(1):
            fitted = [fit_norm(inputs[measure].name, inputs[measure].unit, measure.values, by) for measure in measures]
        self.failures_ = {column.header: failures for column, (_, failures) in zip(measures, fitted, strict=True)}
        self._z_names = {column.header: norm.names.z for column, (norm, _) in zip(measures, fitted, strict=True)}
        rules = RuleSet.written(_rule_file([norm for norm, _ in fitted], inputs, by, X))
        groups = {s.Group("controls", int(by.known.sum()), s.Tone.NORMAL): by.known}
        self.rule_set_ = _with_examples(with_reference(rules, X, groups), by)
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Each measurement's z score, and NaN where the norms do not hold."""
        check_is_fitted(self, "rule_set_")
        results = run(self.rule_set_, X)
        return pd.DataFrame({header: results[name] for header, name in self._z_names.items()}, index=X.index)


def role_of(header: str) -> str | None:
    """Which covariate a column is, if any."""
    is_size = structure_name(name_and_unit(header).stem) == "intracranial"
    return "age" if is_age(header) else "sex" if is_sex(header) else "size" if is_size else None


def _covariates(read: Mapping[str, Column | Unusable], table: pd.DataFrame) -> dict[str, Column]:
    found: dict[str, Column] = {}
    for header, column in read.items():
        role = role_of(header)
        if role == "sex" and isinstance(column, Unusable) and column.reason == "constant":
            column = _one_sex(header, table[header].tolist())
        if role and isinstance(column, Column):
            found.setdefault(role, column)
    if "age" not in found or found["age"].declared.categories:
        raise PlainruleError("norms need a column of varying ages", "map one with " + Option("rename") + " COLUMN=age")
    if "sex" in found and len(categories := found["sex"].declared.categories) > 2:
        raise PlainruleError(
            f"`{found['sex'].header}` is {listed(categories, 'or')}, and a norm takes two",
            "keep two with " + Option("where"),
        )
    if "sex" in found and has_unnamed_codes(found["sex"]):
        raise unnamed_codes_error(found["sex"].header)
    return found


def _one_sex(header: str, cells: list[object]) -> Column:
    declared = s.Input("", "Sex", categories=("female", "male"))
    values: Floats = np.array([meaning.value for meaning in map(CellReader(declared).read, cells)])
    if np.isnan(values).all():
        raise PlainruleError(f"every control has the same `{header}`", "write it as female or male, or exclude it")
    return Column(header, declared, values)


def _measures(read: Mapping[str, Column | Unusable], named: Sequence[str]) -> Iterator[Column]:
    found = False
    for header in (column for column in named or read if not role_of(column)):
        column = read.get(header, Unusable(header, "not in the table"))
        if isinstance(column, Column) and not column.declared.categories and is_continuous(column.values):
            found |= not is_site(header)
            yield from [] if is_site(header) else [column]
        elif named:
            reason = column.reason if isinstance(column, Unusable) else "a category or a rating with few values"
            raise PlainruleError(f"`{header}` is {reason}, so it can have no centiles", "leave it out")
    if not found:
        raise PlainruleError("no column holds a continuous measurement, besides age and head size")


def _with_examples(rules: RuleSet, by: Covariates) -> RuleSet:
    subjects = [norm.subject.name for norm in rules.checked.logic.norms]
    expected = (s.Expectation("centiles", ()),)
    examples = (
        s.Example(
            f"Synthetic: every measurement {words}", example(rules, by, dict.fromkeys(subjects, centile)), expected
        )
        for centile, words in ((50, "typical"), (2, "low"), (98, "high"))
    )
    return with_examples_answered(RuleSet.written(replace(rules.file, statements=(*rules.file.statements, *examples))))


def _distinct_headers(table: pd.DataFrame) -> list[str]:
    """FreeSurfer's tables give head size twice, and a copy need not be told from its original."""
    sizes = [header for header in table.columns if role_of(header) == "size"]
    return [column for column in table.columns if not (column in sizes[1:] and table[column].equals(table[sizes[0]]))]


def _rule_file(norms: list[s.Norm], inputs: Inputs, by: Covariates, table: pd.DataFrame) -> s.RuleFile:
    labels = {statement.name: statement.label or statement.name for statement in inputs.statements}
    rules = (
        finding(name, labels[name], high=high)
        for name in (norm.subject.name for norm in norms)
        for high in (False, True)
    )
    allowed = listed(
        ["age", *(["sex"] if any(norm.sex for norm in norms) else []), *(["head size"] if by.size else [])]
    )
    digest = hashlib.sha256(pd.util.hash_pandas_object(table, index=False).to_numpy().astype("<u8").tobytes())
    header = s.Header(
        "norms",
        "1.0.0",
        title=f"Centiles for {allowed}",
        use="Places measurements among those of healthy people. It does not make a diagnosis.",
        cautions=("For research use only. This rule set has not been clinically validated.",),
        limits=("On each measurement, one healthy person in ten lies outside the 5th to 95th centile.",),
        origin=(
            ("method", f"LMS curves by {allowed}, fitted with an allowance for failed measurements"),
            ("cohort", f"{by.known.sum()} controls"),
            ("data", f"sha256 {digest.hexdigest()}"),
            ("software", f"plainrule {version('plainrule')}"),
        ),
    )
    header, declared = with_tools(header, inputs.statements)
    findings = s.Block(s.Kind.FINDINGS, "centiles", "Findings", tuple(rules))
    header = replace(header, based_on_images=bool(header.tool or any(item.tool for item in declared)))
    return s.RuleFile(header, (*declared, *requirements(by), *norms, findings), format=s.FORMAT)


def held_out_z(
    norms: Norms, table: pd.DataFrame, descriptions: Mapping[str, Description], folds: int, seed: int
) -> Iterator[pd.DataFrame]:
    """For each fold, its z scores under norms that were fitted without it."""
    for kept, held in KFold(min(folds, len(table)), shuffle=True, random_state=seed).split(table):
        yield clone(norms).fit(table.iloc[kept], descriptions=descriptions).transform(table.iloc[held])
