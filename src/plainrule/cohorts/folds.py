"""Stratified folds that keep each person whole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainrule.arrays import Integers
from plainrule.cohorts.study import Kind_co, Study
from plainrule.cohorts.target import Target


def stratified_folds(strata: NDArray[Any], draws: NDArray[Any], count: int) -> Integers:
    """Each item's fold. Items are put in the order of their random `draws`, and dealt out stratum by stratum.

    >>> stratified_folds(np.array([0, 0, 1, 1]), np.array([0.9, 0.1, 0.3, 0.7]), 2).tolist()
    [1, 0, 0, 1]
    """
    return np.argsort(np.lexsort((draws, strata))) % count


def held_out_rows(study: Study[Target], folds: int, seed: int) -> list[Integers]:
    """The held-out rows of each fold. People stay whole, and are dealt stratum by stratum, going by their rarest."""
    _, person = np.unique(study.people, return_inverse=True)
    counts = np.bincount(study.target.strata)
    stratum = np.full(person.max() + 1, len(counts))
    np.minimum.at(stratum, person, np.argsort(np.argsort(counts, kind="stable"))[study.target.strata])
    fold_of_row = stratified_folds(stratum, np.random.default_rng(seed).random(len(stratum)), folds)[person]
    return [np.flatnonzero(fold_of_row == fold) for fold in range(min(folds, len(stratum)))]


def without(study: Study[Kind_co], rows: Integers) -> Study[Kind_co]:
    return study.rows(np.delete(np.arange(len(study)), rows))
