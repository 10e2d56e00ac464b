"""Adds to a learned rule set the summaries of its own cohort."""

from dataclasses import replace

import numpy as np
import pandas as pd

from plainrule.engine import RuleSet
from plainrule.engine.batch import Batch, Sheet
from plainrule.models.reference.observing import observe
from plainrule.models.reference.summarising import Groups, summarise


def with_reference(
    rules: RuleSet, table: pd.DataFrame, groups: Groups, description: str = "The cohort that it was learned from"
) -> RuleSet:
    """`table` may hold age, sex and head size even if no rule reads them."""
    z_scores = [norm.names.z for norm in rules.checked.logic.norms]
    batch = Batch(np.arange(len(table)), tuple(Sheet(own, {own: table[own].to_numpy()}) for own in table.columns))
    labelled = [own.name for own in rules.plan.inputs.values() if own.label or own.plausible or own.categories]
    reference = summarise(description, observe(rules, batch, z_scores), [*labelled, *z_scores], groups)
    if not reference.summaries:
        return rules
    return RuleSet.written(replace(rules.file, statements=(*rules.file.statements, reference)))
