"""The constructed examples of a compiled file: typical cases of each answer that the model gives."""

from dataclasses import replace

import numpy as np
import pandas as pd

from plainrule.engine import RuleSet
from plainrule.engine.examples import example_case
from plainrule.models.cohort.target import Class, Target
from plainrule.models.compiling.classes import Classes
from plainrule.models.compiling.features import Features
from plainrule.models.compiling.fitted import Fitted
from plainrule.models.compiling.translation import ESTIMATE
from plainrule.models.drafting.draft import Inputs
from plainrule.models.drafting.examples import with_examples
from plainrule.models.validation.results import PREDICTION
from plainrule.rules import syntax as s


def exemplified(
    rules: RuleSet, fitted: Fitted, features: Features, classes: Classes | None, used: list[int]
) -> RuleSet:
    answers = np.ravel(fitted.ask("predict", features.filled))
    if classes:
        groups = pd.Index(fitted.final.classes_).get_indexer(pd.Index(answers))
        phrases = [classes.spoken(position) for position in range(len(classes.outcomes))]
    else:
        groups, phrases = (answers > np.median(answers)).astype(np.intp), ["a low estimate", "a high estimate"]
    found, codes = np.unique(groups, return_inverse=True)
    target = Target("", tuple(Class("", phrases[group], ()) for group in found), codes)
    inputs = Inputs(tuple(features.columns[at] for at in used), tuple(features.inputs[at] for at in used))
    study = replace(features.study, target=target)
    if classes:
        return with_examples(rules, inputs, study)
    # `with_examples` answers decisions only, so a stand-in gets the cases made, and their estimates are added here.
    stand_in = s.Block(s.Kind.DECIDE, PREDICTION, None, (s.Rule("otherwise", None, "any"),))
    cases = with_examples(RuleSet.written(s.RuleFile(rules.file.header, (*inputs.statements, stand_in))), inputs, study)
    examples = (_estimated(example, rules) for example in cases.file.all(s.Example))
    return RuleSet.written(replace(rules.file, statements=(*rules.file.statements, *examples)))


def _estimated(example: s.Example, rules: RuleSet) -> s.Example:
    value = rules.evaluate(example_case(example, rules)).number(ESTIMATE)
    expected = s.UNDETERMINED if value is None else s.Number(value)
    return replace(example, expectations=(s.Expectation(ESTIMATE, expected),))
