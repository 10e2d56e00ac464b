"""Kernels for one Levenberg-Marquardt step on a formula's constants, with its weights solved alongside."""

from plainrule.models.gomea.chance import uniform
from plainrule.models.gomea.compiling import kernel
from plainrule.models.gomea.scaling import correlate, dot, judge, solve, subtract
from plainrule.models.gomea.template import CONSTANT
from plainrule.models.gomea.terms import INACTIVE, compute_nodes, compute_output, copy_genes, mark_active
from plainrule.models.gomea.workspace import Workspace

_NUDGE = 0.01
# Columns are standardised. A far larger constant would make a pole of the analytic quotient.
_LARGEST_CONSTANT = 30.0


@kernel
def tune(work: Workspace) -> bool:
    """Take a step with random damping, and tell whether it was kept."""
    count = _differentiate(work, 10 ** (-2.7 * uniform(work.state)))
    if count == work.terms:
        return False
    solve(work.gram, work.slots, count, work.equations, work.solution)
    changed = 0
    for unknown in range(work.terms, count):
        term, position = divmod(work.order[unknown - work.terms], work.symbols.shape[1])
        trial = work.slots[term] ^ 1
        if not changed >> term & 1:
            copy_genes(work, trial ^ 1, trial)
        changed |= 1 << term
        moved = work.constants[trial, position] + _NUDGE * work.solution[unknown] / work.weights[term]
        work.constants[trial, position] = max(-_LARGEST_CONSTANT, min(moved, _LARGEST_CONSTANT))
    for term in range(work.terms):
        if changed >> term & 1:
            trial = work.slots[term] = work.slots[term] ^ 1
            mark_active(work, trial)
            compute_nodes(work, trial)
            correlate(work, trial, compute_output(work, trial), work.terms)
    if judge(work):
        return True
    for term in range(work.terms):
        work.slots[term] ^= changed >> term & 1
    return False


@kernel
def _differentiate(work: Workspace, damping: float) -> int:
    """Put after the terms how each changes when a constant is nudged, and list those constants in `order`."""
    count, positions, table = work.terms, work.symbols.shape[1], work.table
    for gene in range(work.terms * positions):
        term, position = divmod(gene, positions)
        slot = work.slots[term]
        is_constant = work.rows[slot, position] != INACTIVE and work.symbols[slot, position] == CONSTANT
        if not (is_constant and work.weights[term] and count < len(work.slots)):
            continue
        trial = slot ^ 1
        copy_genes(work, slot, trial)
        work.constants[trial, position] += _NUDGE
        mark_active(work, trial)
        compute_nodes(work, trial)
        if compute_output(work, trial):
            change = table[work.first_output + work.slots[count]]
            subtract(table[work.first_output + trial], 1.0, table[work.first_output + slot], change)
            correlate(work, work.slots[count], dot(change, change) * (1 + damping), count)
            work.order[count - work.terms] = gene
            count += 1
    return count
