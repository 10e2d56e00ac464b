"""What `check` and `diff` find: in a few lines for the terminal, and whole as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from textwrap import indent
from typing import Any

from plainrule.audit.results import (
    Accuracy,
    AccuracyChange,
    ChangedCase,
    CheckResult,
    Concern,
    Difference,
    EditKind,
    Equivalence,
    Impact,
    Remark,
    ResultChange,
    Value,
    Witness,
)
from plainrule.engine import RuleSet
from plainrule.engine.wording import short_number
from plainrule.rules.phrases import counted
from plainrule.rules.syntax import UNDETERMINED

_SHOWN_FAULTS, _SHOWN_ADVICE, _SHOWN_NAMES, _SHOWN_LINES = 10, 3, 6, 20
_TOLD_TOGETHER = {
    Concern.NO_EVIDENCE: "no evidence for",
    Concern.NO_EXAMPLE: "no example fires",
    Concern.NO_RANGE: "no plausible range for",
    Concern.UNUSED_INPUT: "unused input:",
}
HEADINGS = {
    EditKind.INTERFACE: "Changes to what is read, screened or given out",
    EditKind.LOGIC: "Changes to the logic",
    EditKind.WORDING: "Changes to the wording",
}
Data = dict[str, Any]


def review_summary(review: CheckResult, strict: bool) -> str:
    unproved = sum(remark.concern is Concern.NOT_PROVED for remark in review.remarks)
    searched = sum(remark.concern is Concern.SEARCHED for remark in review.remarks)
    barring = sum(_bars(remark.concern, strict) for remark in review.remarks) - unproved * strict
    advice = len(review.remarks) - len(review.faults) - unproved - barring - searched
    if not review.passed:
        parts = [f"failed, {counted(len(review.faults), 'fault')}"]
    else:
        verdict = "not ready for release" if strict and not review.clean else "no fault found" if unproved else "ok"
        parts = [f"{verdict}, {counted(review.examples, 'example')} passed"]
    parts += [f"{counted(len(review.promises), 'promise')} proved"] if review.promises else []
    parts += [f"{unproved:,} not proved"] if unproved else []
    parts += [f"{searched:,} searched but not proved"] if searched else []
    parts += [f"{counted(barring, 'point')} to mend first"] if barring else []
    return ", ".join(parts + ([f"{counted(advice, 'point')} of advice"] if advice else []))


def _bars(concern: Concern, strict: bool) -> bool:
    return strict and concern.bars_release and not concern.is_fault


def review_details(review: CheckResult, strict: bool) -> str:
    parts = []
    for concern, group in groupby(review.remarks, lambda remark: remark.concern):
        remarks, level = list(group), "bars a release" if _bars(concern, strict) else "advice"
        if concern in _TOLD_TOGETHER:
            names = ", ".join(_at_most([f"`{remark.subject}`" for remark in remarks], _SHOWN_NAMES))
            start = f"{review.rules.checked.location}: {level}: {_TOLD_TOGETHER[concern]}"
            parts.append(f"{start} {names}\n  help: {remarks[0].problem.help}")
            continue
        shown = _SHOWN_FAULTS if concern.is_fault else _SHOWN_ADVICE
        parts += [_remark(remark, review, level) for remark in remarks[:shown]]
        if len(remarks) > shown:
            parts.append(f"and {len(remarks) - shown:,} more of the kind `{concern}`; the JSON form lists them")
    return "\n\n".join(parts)


def _remark(remark: Remark, review: CheckResult, level: str) -> str:
    checked, problem = review.rules.checked, remark.problem
    text = problem.describe(checked.written, checked.location)
    if not remark.concern.is_fault:
        text = text.replace(problem.message, f"{level}: {problem.message}", 1)
    return f"{text}\n{_case(remark.witness, '  ')}" if remark.witness else text


def _case(witness: Witness, margin: str) -> str:
    """The lines of an example stand by themselves, so that they can be copied."""
    if witness.text.startswith("given "):
        return f"{margin}case:\n{indent(witness.text, margin + '  ')}"
    return f"{margin}case: {witness.text}"


def conclusion(difference: Difference) -> tuple[str, str]:
    """A headline, and the sentence that backs it."""
    if difference.verdict is Equivalence.NOT_PROVED:
        return "Not proved", "No case was found that gives another result, but one could not be ruled out."
    if difference.verdict is Equivalence.EQUIVALENT:
        proved = "Proved: every possible case gets the same decisions, findings and values."
        return "Same behaviour", proved if difference.edits else "The two files have the same content."
    if difference.ways:
        ways = counted(len(difference.ways), "way")
        return "Behaviour changed", f"Results can change in {f'at least {ways}' if difference.unproved else ways}."
    return "Behaviour changed", "The two versions differ in what they read, screen or give out."


def left_behind(difference: Difference) -> dict[str, Sequence[str]]:
    """What the new version still says of the old one's logic, by heading."""
    methods = [validation.method for validation in difference.stale_validations]
    found: dict[str, Sequence[str]] = {
        "Sentences that quote an old cutoff": difference.stale_texts,
        "Validation figures that were not measured again, although outcomes change": methods,
    }
    return {heading: lines for heading, lines in found.items() if lines}


def value_texts(shift: ResultChange) -> tuple[str, str]:
    """Both values, with enough digits to tell them apart."""

    def text(value: Value, other: Value) -> str:
        if isinstance(value, float):
            between = [value / 2 + other / 2] if isinstance(other, float) else []
            return short_number(value, between)
        return value or UNDETERMINED

    return text(shift.old, shift.new), text(shift.new, shift.old)


def shift_text(shift: ResultChange) -> str:
    return "{}: {} -> {}".format(subject_text(shift), *value_texts(shift))


def subject_text(shift: ResultChange) -> str:
    return f"{shift.subject} of {shift.item}" if shift.item else shift.subject


def gravest_first(impact: Impact) -> list[ChangedCase]:
    """Cases whose outcome changes come before those where only a finding or a value does."""
    return sorted(impact.changed, key=lambda case: case.shifts[0].subject not in impact.outcomes)


def impact_summary(impact: Impact) -> str:
    outcomes = sum(case.shifts[0].subject in impact.outcomes for case in impact.changed)
    text = f"The outcome changes for {outcomes:,} of {counted(impact.cases, 'case')}."
    if others := len(impact.changed) - outcomes:
        text += f" For {others:,} more, only a finding or a value changes."
    if impact.stopped:
        text += f" Not compared: {len(impact.stopped):,} stopped as drift."
    return text + (f" {len(impact.unreadable):,} could not be read." if impact.unreadable else "")


def accuracy_rows(change: AccuracyChange) -> list[tuple[str, str, str, str]]:
    """Each measure, with its old value, its new value and the difference."""

    def row(name: str, old: int, new: int, total: int) -> tuple[str, str, str, str]:
        if not total:
            return name, "no cases", "no cases", ""
        before, after = (f"{100 * count / total:.1f} % ({count:,} of {total:,})" for count in (old, new))
        return name, before, after, f"{100 * (new - old) / total:+.1f} points"

    old, new = change.old, change.new
    return [
        row("Sensitivity", old.true_positives, new.true_positives, old.positives),
        row("Specificity", old.true_negatives, new.true_negatives, old.negatives),
        row("Undetermined", old.undetermined, new.undetermined, old.positives + old.negatives),
    ]


def accuracy_basis(change: AccuracyChange) -> str:
    calls = " or ".join(change.outcomes)
    return f"A case is called positive when {change.decision} is {calls}. Undetermined is never counted as right."


def difference_text(difference: Difference) -> str:
    sides = (("old", difference.old), ("new", difference.new))
    parts = ["\n".join(f"{side}: {rules.name} {rules.version} ({rules.sha256[:12]})" for side, rules in sides)]
    for effect, heading in HEADINGS.items():
        parts += _listing(heading, [f"{one.subject}: {one.text}" for one in difference.edits if one.effect is effect])
    ways = [f"{shift_text(way.shift)}\n{_case(way.witness, '    ')}" for way in difference.ways]
    parts += _listing("How results can change", ways)
    parts += _listing("Neither shown nor ruled out", difference.unproved)
    for heading, lines in left_behind(difference).items():
        parts += _listing(heading, lines)
    parts += impact_text(difference.impact) if difference.impact else ()
    return "\n\n".join([*parts, "{}. {}".format(*conclusion(difference))])


def impact_text(impact: Impact) -> Iterator[str]:
    yield impact_summary(impact)
    for decision, table in impact.outcomes.items():
        lines = [f"{count:>7,}  {old} -> {new}" for (old, new), count in sorted(table.items())]
        yield from _listing(f"{decision}, old against new", lines)
    if impact.accuracy:
        lines = ["{}: {} -> {}, {}".format(*row) for row in accuracy_rows(impact.accuracy)]
        yield from _listing("Against the labels", [*lines, accuracy_basis(impact.accuracy)])
    cases = [
        f"{case.id}  {'; '.join(_at_most(list(map(shift_text, case.shifts)), 3))}" for case in gravest_first(impact)
    ]
    yield from _listing("Cases that change", cases)


def _listing(heading: str, lines: Sequence[str]) -> list[str]:
    shown = _at_most(lines, _SHOWN_LINES, "; the JSON form lists them")
    return ["\n  ".join([f"{heading}:", *shown])] if lines else []


def _at_most(items: Sequence[str], limit: int, hint: str = "") -> list[str]:
    return [*items[:limit], *([f"and {len(items) - limit:,} more{hint}"] if len(items) > limit else [])]


def review_as_dict(review: CheckResult) -> Data:
    text = review.rules.checked.written
    remarks = [
        {
            "kind": str(remark.concern),
            "level": "fault" if remark.concern.is_fault else "advice",
            "bars_release": remark.concern.bars_release,
            "subject": remark.subject,
            "line": text.count("\n", 0, remark.problem.span.start) + 1,
            "message": remark.problem.message,
            "help": remark.problem.help,
            **_witness(remark.witness),
        }
        for remark in review.remarks
    ]
    verdicts = {"passed": review.passed, "clean": review.clean, "examples": review.examples}
    return {"ruleset": _identity(review.rules), **verdicts, "promises": list(review.promises), "remarks": remarks}


def difference_as_dict(difference: Difference) -> Data:
    return {
        "old": _identity(difference.old),
        "new": _identity(difference.new),
        "verdict": str(difference.verdict),
        "edits": [asdict(edit) for edit in difference.edits],
        "ways": [_shift(way.shift) | _witness(way.witness) for way in difference.ways],
        "not_proved": list(difference.unproved),
        "stale_texts": list(difference.stale_texts),
        "stale_validations": [validation.method for validation in difference.stale_validations],
        "cohort": difference.impact and impact_as_dict(difference.impact),
    }


def impact_as_dict(impact: Impact) -> Data:
    accuracy = impact.accuracy
    return {
        "cases": impact.cases,
        "changed": [{"case": case.id, "shifts": list(map(_shift, case.shifts))} for case in impact.changed],
        "outcomes": {
            decision: [{"old": old, "new": new, "cases": count} for (old, new), count in sorted(table.items())]
            for decision, table in impact.outcomes.items()
        },
        "unreadable": list(impact.unreadable),
        "stopped_as_drift": list(impact.stopped),
        "accuracy": accuracy and asdict(accuracy) | {"old": _accuracy(accuracy.old), "new": _accuracy(accuracy.new)},
    }


def _shift(shift: ResultChange) -> Data:
    return {name: value for name, value in asdict(shift).items() if name != "item" or value}


def _accuracy(accuracy: Accuracy) -> Data:
    return asdict(accuracy) | {"sensitivity": accuracy.sensitivity, "specificity": accuracy.specificity}


def _identity(rules: RuleSet) -> Data:
    return {"name": rules.name, "version": rules.version, "sha256": rules.sha256}


def _witness(witness: Witness | None) -> Data:
    """`measured_with` names the tool of each cell that has one."""
    if witness is None:
        return {"case": None}
    records = witness.case.records
    return {
        "case": {header: cell for record in records for header, cell in record.cells.items()},
        "measured_with": {header: str(record.tool) for record in records if record.tool for header in record.cells},
    }
