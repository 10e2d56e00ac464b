"""Tries every family on the same folds, and keeps the simplest within one standard error of the best."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plainrule.cohorts.folds import held_out_rows
from plainrule.cohorts.study import Study
from plainrule.cohorts.target import ClassTarget
from plainrule.errors import PlainruleError
from plainrule.metrics import auc_with_errors
from plainrule.models.base import Classifier, LabelLearner
from plainrule.models.cross_validation import Fold, held_out_answers, run_fold
from plainrule.models.drafting.draft import Draft
from plainrule.models.families import FAMILIES
from plainrule.models.validation.answers import Answers
from plainrule.models.validation.intervals import standard_error
from plainrule.models.validation.results import Contender

_FOLDS = 5


class Auto(Classifier):
    """Families are compared by AUC, or by accuracy when there are more than two classes."""

    several_classes = True

    def draft(self, study: Study) -> Draft:
        rivals = self._rivals(study)
        held_out = held_out_rows(study, _FOLDS, self.random_state)
        contenders, failures = [], []
        for name, rival in rivals.items():
            try:
                contenders.append(_contender(name, [run_fold(rival, study, rows) for rows in held_out], study))
            except PlainruleError as failure:
                # A table of categories, say, gives a likelihood ratio nothing to test.
                failures.append(failure)
        if not contenders:
            raise failures[-1]
        chosen = simplest_of_the_best(contenders)
        draft = rivals[chosen.family].draft(study)
        reason = f"The simplest family within one standard error of the best {chosen.measure} in {_FOLDS} inner folds."
        return replace(
            draft,
            method=f"{draft.method} {reason}",
            contenders=tuple(replace(contender, chosen=contender is chosen) for contender in contenders),
        )

    def _rivals(self, study: Study) -> dict[str, LabelLearner[ClassTarget]]:
        return {
            name: family.load()(**self.get_params(), **family.in_auto)
            for name, family in FAMILIES.items()
            if family.competes and family.suits(len(study.target.classes))
        }


def simplest_of_the_best(contenders: Sequence[Contender]) -> Contender:
    best = max(contenders, key=lambda contender: contender.merit)
    near = (contender for contender in contenders if contender.merit >= best.merit - best.standard_error)
    return min(near, key=lambda contender: (contender.size, -contender.merit))


def _contender(family: str, folds: Sequence[Fold], study: Study) -> Contender:
    merit, error = _merit(held_out_answers(folds, study.target), study)
    measure = "AUC" if study.target.binary else "accuracy"
    return Contender(family, float(np.mean([fold.size for fold in folds])), measure, merit, error)


def _merit(answers: Answers, study: Study) -> tuple[float, float]:
    """Declining to answer earns nothing: such a case is wrong, or ranks where a case with no evidence would."""
    target = study.target
    if target.binary:
        scores = answers.ranking(np.array([1 - target.prevalence, target.prevalence]))
        merit, errors = auc_with_errors(scores[:, 1], target.codes == 1)
    else:
        right = answers.classes == target.codes
        merit, errors = float(right.mean()), (right - right.mean()) / len(right)
    return merit, standard_error(errors, study.people)
