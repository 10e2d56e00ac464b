"""Who was reported under a rule set, with those first whom its successor would tell something else."""

from collections import Counter

from flask import Blueprint, render_template, request, url_for

from plainrule.audit.results import Shift
from plainrule.engine import RuleSet
from plainrule.reports.audit_text import value_texts
from plainrule.reports.patient.prose import outcome_label
from plainrule.web.desk import installed, label_of
from plainrule.web.summary import summaries
from plainrule.web.wording import plainly
from plainrule.workflows import log
from plainrule.workflows.recall import EFFECTS, Recalled, recall

routes = Blueprint("recalling", __name__)

_ROWS = 50


@routes.get("/rules/<label>/patients")
def patients(label: str) -> str:
    (rules, standing), start = installed(label), max(0, request.args.get("start", 0, int))
    found = [(one.effect, one.report.receipt, _remark(one)) for one in recall(label_of(rules))]
    found.sort(key=lambda one: EFFECTS.index(one[0]))
    remarks = {receipt: remark for _, receipt, remark in found[start : start + _ROWS]}
    return render_template(
        "recall.html",
        rules=rules,
        standing=standing,
        counts=Counter(effect for effect, _, _ in found),
        rows=summaries(map(log.find, remarks)),
        remarks=remarks,
        previous=start and url_for(".patients", label=label, start=max(0, start - _ROWS)),
        following=start + _ROWS < len(found) and url_for(".patients", label=label, start=start + _ROWS),
    )


def _remark(recalled: Recalled) -> str:
    if recalled.obstacle or not (successor := recalled.successor):
        return plainly(f"not compared: {recalled.obstacle}")
    outcomes = [_new_outcome(successor, one) for one in recalled.shifts if one.subject in recalled.report.outcomes]
    return f"Under version {successor.version}: {'; '.join(outcomes) or recalled.effect}."


def _new_outcome(rules: RuleSet, shift: Shift) -> str:
    block = next(block for block in rules.decisions if block.name == shift.subject)
    which = f"{rules.labels.name(block.name)} is " * (len(rules.decisions) > 1)
    return which + outcome_label(block, value_texts(shift)[1])
