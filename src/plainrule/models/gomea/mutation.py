"""Kernels for small changes that mixing cannot make, since it never moves a gene to another position."""

from plainrule.models.gomea.chance import below, uniform
from plainrule.models.gomea.compiling import kernel
from plainrule.models.gomea.evaluator import EXP
from plainrule.models.gomea.template import CONSTANT, Genes
from plainrule.models.gomea.terms import INACTIVE
from plainrule.models.gomea.workspace import Workspace


@kernel
def mutate(work: Workspace, trial: int, fresh: Genes) -> bool:
    """Change a copy of a term at one active position. `fresh` holds random leaves. Tells whether the change fits."""
    slot, positions = trial ^ 1, work.symbols.shape[1]
    position = below(work.state, positions)
    while work.rows[slot, position] == INACTIVE:
        position = below(work.state, positions)
    symbol, draw = work.symbols[slot, position], uniform(work.state)
    if draw < 0.5:
        return _grow(work, trial, position, fresh)
    if symbol >= CONSTANT or draw < 0.6:
        _plant(work, trial, position, fresh)
        return True
    if draw < 0.8:
        work.symbols[trial, position] = int(uniform(work.state) * CONSTANT)
        return True
    return _move(work, trial, 2 * position + 1 + (symbol != EXP and draw < 0.9), position)


@kernel
def _plant(work: Workspace, trial: int, position: int, fresh: Genes) -> None:
    leaf = below(work.state, len(fresh.symbols))
    work.symbols[trial, position], work.constants[trial, position] = fresh.symbols[leaf], fresh.constants[leaf]


@kernel
def _grow(work: Workspace, trial: int, position: int, fresh: Genes) -> bool:
    """Put a new operator above a subtree, with a new leaf for its other argument."""
    operator = int(uniform(work.state) * CONSTANT)
    side = int(operator != EXP and uniform(work.state) < 0.5)
    if not _move(work, trial, position, 2 * position + 1 + side):
        return False
    work.symbols[trial, position] = operator
    _plant(work, trial, 2 * position + 2 - side, fresh)
    return True


@kernel
def _move(work: Workspace, trial: int, source: int, place: int) -> bool:
    """Copy a subtree of the term as it stands to another place in the trial. Tells whether its active part fits."""
    slot, positions, width = trial ^ 1, work.symbols.shape[1], 1
    while source < positions:
        for offset in range(width):
            if place < positions:
                symbol = work.symbols[slot, source + offset]
                if symbol >= CONSTANT or place < positions // 2:
                    work.symbols[trial, place + offset] = symbol
                    work.constants[trial, place + offset] = work.constants[slot, source + offset]
            elif work.rows[slot, source + offset] != INACTIVE:
                return False
        source, place, width = 2 * source + 1, 2 * place + 1, 2 * width
    return True
