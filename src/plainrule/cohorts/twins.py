"""Finds the rows that are too alike to be different people's, in a table that may not say whose they are."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from plainrule.arrays import Floats, Integers
from plainrule.cohorts.study import LEAST_PEOPLE, linked_pairs

_LEAST_DISTINCT = 20
"""A column with fewer different values is too coarse to tell one person from another."""
_LEAST_COLUMNS = 3
_MOST_TWINS, _NEIGHBOURS = 12, 24
_LONGEST_RUN = 30
_CHANCE = 0.001
_LEAST_SHARE_OF_TWINS = 0.1
_PROBED_ROWS = 600
_REWEIGHTINGS, _MOST_ROWS_REWEIGHTED = 6, 2000
_LEAST_PAIRS = 10
_STANDARD_ERRORS = 4.5
_LEAST_LIKENESS, _LEAST_LIKENESS_IN_ORDER = 0.25, 0.4
"""Strangers who were entered together are somewhat alike too."""
_LEAST_EXCESS = 1.15
_LEAST_AGREEMENT = 0.08
_FAR_ROWS = (12, 13, 14)
"""Rows this far apart in a table are seldom one person's, but still of one site or class if it is sorted by those."""


def standardised(numbers: pd.DataFrame) -> pd.DataFrame:
    """Each column that varies, as its distance from the median, with long tails drawn in and gaps in the middle."""
    values = numbers.to_numpy(float, na_value=np.nan)
    finite = pd.DataFrame(np.where(np.isfinite(values), values, np.nan))
    centred = finite - finite.median()
    scores = np.arcsinh((centred / centred.abs().mean()).fillna(0).to_numpy(float))
    spread = scores.std(axis=0)
    return pd.DataFrame(scores[:, spread > 0] / spread[spread > 0], columns=numbers.columns[spread > 0])


def likeness(cells: "pd.Series[Any]", scores: Floats) -> float:
    """How much more alike rows with one value are than rows with neighbouring values, as those of an age also are."""
    codes = pd.factorize(cells.astype(str).where(cells.notna()) if cells.dtype.kind == "O" else cells, sort=True)[0]
    # The table's own order must not pass for the column's.
    shuffled = np.random.default_rng(0).permutation(len(codes))
    order = shuffled[np.argsort(codes[shuffled], kind="stable")][(codes < 0).sum() :]
    same, lengths = np.diff(codes[order]) == 0, (scores[order] ** 2).sum(axis=1) + 1
    # Ties are commonest among average patients, who are all alike. Dividing by their lengths allows for that.
    squares = _squares(scores[order], 1) / (lengths[1:] + lengths[:-1])
    return _gain(squares[same], squares[~same])


def _squares(scores: Floats, lag: int) -> Floats:
    return np.asarray(((scores[lag:] - scores[:-lag]) ** 2).sum(axis=1))


def _gain(near: Floats, far: Floats) -> float:
    """The share by which the first distances are smaller, or 0 if that is slight or could be chance."""
    if min(len(near), len(far)) < _LEAST_PAIRS:
        return 0
    gain = far.mean() - near.mean()
    error = np.hypot(*(part.std() / np.sqrt(len(part)) for part in (near, far)))
    return float(gain / far.mean()) if gain > max(_STANDARD_ERRORS * error, _LEAST_LIKENESS * far.mean()) else 0


def adjacent_twins(scores: Floats, labels: Integers) -> Integers | None:
    """Runs of alike rows, if rows that follow each other are far more alike than others of their class."""
    if len(scores) <= _NEIGHBOURS:
        return None
    near = _squares(scores, 1)
    far = np.concatenate([_squares(scores, lag)[labels[lag:] == labels[:-lag]] for lag in _FAR_ROWS])
    if _gain(near[labels[1:] == labels[:-1]], far) < _LEAST_LIKENESS_IN_ORDER:
        return None
    # Joining two people costs a little precision, but parting one flatters the model.
    generous = np.quantile(far, 0.3)
    rows = np.flatnonzero(near <= min(generous, 10 * np.median(near[near <= generous])))
    people = linked_pairs(len(scores), rows, rows + 1)
    # So long a run is of a table sorted by a few coarse columns, such as a grade.
    return None if np.bincount(people).max() > max(_LONGEST_RUN, len(people) / LEAST_PEOPLE) else people


def near_twins(numbers: pd.DataFrame, labels: Integers | None) -> Integers | None:
    """Groups of rows that are each other's nearest, if the nearest rows are nearer than strangers would be.

    Among strangers in m dimensions, j times the log of the ratio of the next distance to the jth is exponential with
    mean 1 / m, for every j (Levina and Bickel, 2004). Repeats make it larger for the first few. Without `labels`, only
    clear twins are grouped.
    """
    scores = _graded(numbers)
    size, columns = scores.shape
    if columns < _LEAST_COLUMNS or size <= _NEIGHBOURS:
        return None
    probed = np.unique(np.linspace(0, size - 1, _PROBED_ROWS).astype(int))
    scores, near, gaps = _weighted(scores, probed)
    visits, evidence = _visits(gaps, columns)
    has_shells = (_shell_sizes(gaps, columns) > 0).mean() >= _LEAST_SHARE_OF_TWINS
    is_blurred = (
        labels is not None
        and _has_large_classes(labels)
        and (evidence > _STANDARD_ERRORS or _share_labels(labels[probed], labels[near]))
    )
    if not (has_shells or is_blurred):
        return None
    near, distances = _nearest(scores, np.arange(size))
    sizes = _shell_sizes(_gaps(distances), columns)
    twins = [set(others[:count].tolist()) for others, count in zip(near, sizes, strict=True)]
    pairs = [(row, other) for row, others in enumerate(twins) for other in others if row in twins[other]]
    people = linked_pairs(size, *np.array(pairs, int).reshape(-1, 2).T)
    alone = _gaps(distances[np.bincount(people)[people] == 1])
    if labels is None or (has_shells and _visits(alone, columns)[1] < _STANDARD_ERRORS / 2):
        return people
    return _clusters(people, near, distances, 2 * max(visits, 3))


def _has_large_classes(labels: Integers) -> bool:
    """Whether most rows could have all their neighbours in their own class. A smaller class would pass for a person."""
    return bool(np.median(pd.Series(labels).groupby(labels).transform("size")) > _NEIGHBOURS)


def _share_labels(labels: Integers, of_nearest: Integers) -> bool:
    """Whether only the very nearest rows tend to have a row's label. A real effect would fade slowly with distance."""
    agrees = labels[:, None] == of_nearest
    farther, by_chance = (
        agrees[:, 4:16].mean(axis=1),
        (np.unique(labels, return_counts=True)[1] ** 2).sum() / len(labels) ** 2,
    )
    excess = agrees[:, :2] @ (2 / 3, 1 / 3) - farther
    # Two rows that are each other's nearest count twice.
    error = excess.std() * np.sqrt(1.5 / len(labels))
    # With many columns a real effect is strongest among the nearest too, so beside one the evidence must be stronger.
    effect = farther.mean() - by_chance
    errors = 3 if excess.mean() > 2 * effect else _STANDARD_ERRORS
    return bool(excess.mean() > max(errors * error, effect, _LEAST_AGREEMENT))


def _weighted(scores: Floats, probed: Integers) -> tuple[Floats, Integers, Floats]:
    """The scores weighted to what a person keeps, such as head size, and the probed rows' nearest and gaps."""
    tried = []
    for _ in range(_REWEIGHTINGS):
        near, distances = _nearest(scores, probed)
        gaps = _gaps(distances)
        tried.append((_visits(gaps, scores.shape[1])[1], scores, near, gaps))
        if len(scores) > _MOST_ROWS_REWEIGHTED:
            break
        scores = scores / np.sqrt(((scores[probed] - scores[near[:, 0]]) ** 2).mean(axis=0).clip(1e-9))
    return max(tried, key=lambda one: one[0])[1:]


def _graded(numbers: pd.DataFrame) -> Floats:
    """The finely graded columns. Gaps, heaps at one value and rounding would make twins, so each is spread out."""
    random, columns = np.random.default_rng(0), []
    for values in numbers.to_numpy(float, na_value=np.nan).T:
        distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
        if len(distinct) >= _LEAST_DISTINCT:
            is_heap = counts > max(len(values) / 50, 5 * np.quantile(counts, 0.75))
            kept = np.isin(values, distinct[~is_heap])
            filled = np.where(kept, values, random.choice(values[kept], len(values)))
            columns.append(filled + np.diff(distinct).min() * random.uniform(-0.5, 0.5, len(values)))
    return standardised(pd.DataFrame(np.reshape(columns, (-1, len(numbers))).T)).to_numpy()


def _nearest(scores: Floats, rows: Integers) -> tuple[Integers, Floats]:
    """For each of these rows, the nearest others in order, and their distances."""
    lengths = (scores**2).sum(axis=1)

    def blocks() -> Iterator[tuple[Integers, Floats]]:
        for block in np.array_split(rows, 1 + len(rows) * len(scores) // 10**7):
            squares = lengths[block, None] + lengths - 2 * scores[block] @ scores.T
            squares[np.arange(len(block)), block] = np.inf
            near = np.argpartition(squares, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]
            near = np.take_along_axis(near, np.take_along_axis(squares, near, 1).argsort(axis=1), 1)
            yield near, np.sqrt(np.take_along_axis(squares, near, 1).clip(1e-9))

    near, distances = zip(*blocks(), strict=True)
    return np.concatenate(near), np.concatenate(distances)


def _gaps(distances: Floats) -> Floats:
    return np.asarray(np.diff(np.log(distances), axis=1) * np.arange(1, _NEIGHBOURS))


def _among_strangers(gaps: Floats, columns: int) -> float:
    return float(max(gaps[:, _MOST_TWINS:].mean(), 1 / columns))


def _shell_sizes(gaps: Floats, columns: int) -> Integers:
    """For each row, how many rows lie inside an empty shell that is too wide for chance."""
    inner = gaps[:, : min(_MOST_TWINS, len(gaps) // LEAST_PEOPLE)]
    found = inner.max(axis=1) > -np.log(_CHANCE) * _among_strangers(gaps, columns)
    return np.where(found, inner.argmax(axis=1) + 1, 0)


def _visits(gaps: Floats, columns: int) -> tuple[int, float]:
    """About how many rows a person has, going by all rows together, and by how many standard errors that shows."""
    if len(gaps) < _LEAST_PAIRS:
        return 1, 0
    twins = np.arange(1, 6)
    excess = np.cumsum(gaps[:, :5].mean(axis=0)) / twins / _among_strangers(gaps, columns)
    errors = np.sqrt((1 / twins + 1 / (_NEIGHBOURS - _MOST_TWINS)) / len(gaps))
    evidence = np.where(excess > _LEAST_EXCESS, (excess - 1) / errors, 0)
    return int(evidence.argmax()) + 2, float(evidence.max())


def _clusters(people: Integers, near: Integers, distances: Floats, most: int) -> Integers:
    """Where no clear line parts people, joins the nearest rows first, into groups large enough for two of them."""
    groups = DisjointSet(range(len(people)))
    firsts = np.unique(people, return_index=True)[1][people]
    nearest_first = np.argsort((distances / distances[:, -1:])[:, :most], axis=None, kind="stable")
    rows, ranks = np.unravel_index(nearest_first, (len(people), most))
    for row, first in enumerate(firsts.tolist()):
        groups.merge(row, first)
    for row, other in zip(rows.tolist(), near[rows, ranks].tolist(), strict=True):
        if groups.subset_size(row) + groups.subset_size(other) <= most:
            groups.merge(row, other)
    return np.array([groups[row] for row in range(len(people))])
