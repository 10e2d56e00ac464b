"""Puts all the checks together, those that find faults first, since time may run out."""

from plainrule.audit.analysis.hazards import divisions_by_zero, gaps, overlaps
from plainrule.audit.analysis.reach import Reach, unreachable
from plainrule.audit.analysis.reading import cutoffs_out_of_range, doubtful_inputs, unsupported_rules
from plainrule.audit.proof.prover import Prover
from plainrule.audit.results import SECONDS, Concern, Remark, Review
from plainrule.engine import RuleSet
from plainrule.engine.examples import failed_examples
from plainrule.rules.syntax import Example


def review(rules: RuleSet, seconds: float = SECONDS) -> Review:
    prover = Prover([rules], seconds)
    reach = Reach(prover)
    remarks = [
        *(Remark(Concern.FAILING_EXAMPLE, "examples", problem) for problem in failed_examples(rules)),
        *cutoffs_out_of_range(rules, prover.encodings[0]),
        *unreachable(reach),
        *divisions_by_zero(prover),
        *gaps(prover),
        *overlaps(reach),
        *doubtful_inputs(rules),
        *unsupported_rules(rules, reach.by_examples),
    ]
    order = list(Concern)
    remarks.sort(key=lambda remark: (order.index(remark.concern), remark.problem.span))
    return Review(rules, len(rules.file.all(Example)), tuple(remarks))
