"""A report's state, and all that clinicians have said of it and of the reports that it replaced."""

from collections.abc import Iterator
from datetime import datetime

from plainrule.audit.provenance import Act, Note, State, last_act, overrides
from plainrule.engine import Trace
from plainrule.engine.wording import spoken
from plainrule.reports.patient.particulars import ReportDetails
from plainrule.reports.patient.prose import outcome_label, outcome_tone, sentence
from plainrule.reports.render.document import Cell, Column, Notice, Row, Section, Status, Table, Verdict

_DONE = {
    Act.SIGN_OFF: "Signed off",
    Act.OVERRIDE: "Override",
    Act.AMENDMENT: "Remark",
    Act.REPEAT: "Reported again",
    Act.REPLACEMENT: "Replaced",
    Act.WITHDRAWAL: "Withdrawn",
    Act.DISMISSAL: "Recall dismissed",
}
_COLUMNS = Column("When", width=1.7), Column("By", width=1.3), Column("What", width=3.9), Column("Report", width=1.55)


def status(particulars: ReportDetails) -> Status:
    """What every page says of the report's state."""
    state = particulars.state
    if state in (State.REPLACED, State.WITHDRAWN):
        return Status(f"{state.capitalize()}: do not use", "abnormal", watermark=state.upper())
    rules = ", rule set withdrawn" if particulars.standing.withdrawn else ""
    return Status(f"{state.capitalize()}{rules}", "normal" if state is State.SIGNED and not rules else "undetermined")


def warnings(trace: Trace, particulars: ReportDetails) -> Iterator[Notice | Verdict]:
    """What must be read before the impression."""
    notes = particulars.notes
    if reasons := list(_why_not_in_force(particulars)):
        yield Verdict(status(particulars).text, " ".join(reasons), "abnormal", "This report is not in force")
    if particulars.standing.withdrawn:
        yield Notice("Rule set withdrawn", [particulars.standing.withdrawn])
    if lines := [line for note in notes if (line := _on_page_one(note, particulars))]:
        is_amended = any(note.act is Act.AMENDMENT and not note.is_look for note in notes)
        yield Notice("Amended report" if is_amended else "Reported again", lines)
    standing = overrides(notes)
    last_overrides = {note.decision: note for note in notes if note.act is Act.OVERRIDE}
    if lapsed := [note for name, note in last_overrides.items() if name not in standing]:
        yield Notice("An earlier override no longer stands", [_lapse(trace, particulars, note) for note in lapsed])
    for block in trace.rules.decisions:
        if note := standing.get(block.name):
            tone = "undetermined" if note.outcome not in block.categories else outcome_tone(block, note.outcome)
            label = f"{trace.rules.labels.name(block.name)}: the clinician’s override"
            yield Verdict(outcome_label(block, note.outcome), _said(note) + _carried(note, particulars), tone, label)


def history(trace: Trace, particulars: ReportDetails) -> Section:
    """Left out where there is only a sign-off, which page one gives in full."""
    notes = particulars.notes
    if not notes or (len(notes) == 1 and particulars.state is State.SIGNED):
        return Section("History", [])
    labels = {link.receipt: link.rules for link in particulars.earlier}
    rows = [
        Row(
            [
                when(note.time),
                note.by,
                _what(trace, particulars, note),
                _report(note, labels.get(note.report)),
            ]
        )
        for note in notes
    ]
    return Section("History", [Table(_COLUMNS, rows)])


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC{time:%z}".removesuffix("+0000")


def when(time: str) -> str:
    return moment(datetime.fromisoformat(time))


def by_whom(note: Note) -> str:
    return f"{note.by}, {when(note.time)}" + (f" ({note.signed_with})" if note.signed_with else "")


def _why_not_in_force(particulars: ReportDetails) -> Iterator[str]:
    last, latest = last_act(particulars.notes), particulars.latest
    if last and last.act in (Act.REPLACEMENT, Act.WITHDRAWAL):
        yield _said(last)
    elif particulars.state is State.WITHDRAWN:
        yield "The rule set that it rests on was withdrawn."
    if latest and latest.is_withdrawn:
        yield f"No report of this visit is in force: the last one, with the receipt {latest.receipt}, is withdrawn."
    elif latest:
        yield f"The report in force was made {when(latest.time)} and has the receipt {latest.receipt}."


def _on_page_one(note: Note, particulars: ReportDetails) -> str:
    if note.is_look:
        return ""
    is_this_reports = not _carried(note, particulars)
    if note.act in (Act.AMENDMENT, Act.REPEAT) and note.other and is_this_reports:
        return f"{_said(note)} This replaces the report with the receipt {note.other}."
    if note.act is Act.AMENDMENT and not note.lapsed:
        return _said(note) + ("" if note.other else _carried(note, particulars))
    if note.act is Act.WITHDRAWAL and not is_this_reports:
        return f"An earlier report of this visit was withdrawn by {_said(note)} What was said of it is under History."
    return ""


def _lapse(trace: Trace, particulars: ReportDetails, note: Note) -> str:
    return f"{_outcome(trace, particulars, note)}, by {_said(note)} It lapsed because {note.lapsed}."


def _what(trace: Trace, particulars: ReportDetails, note: Note) -> Cell:
    done = "Looked at" if note.is_look else "Correction" if note.is_correction else _DONE[note.act]
    aside = note.other and f"Replaces report {note.other[:12]}."
    if note.act is Act.REPLACEMENT:
        aside = f"By report {note.other[:12]}."
    elif note.lapsed:
        aside = f"Lapsed: {note.lapsed}."
    elif note.act is Act.OVERRIDE:
        aside = "It stands." if note in overrides(particulars.notes).values() else "A later override took its place."
    if note.act is Act.OVERRIDE:
        done = f"{done} to “{_outcome(trace, particulars, note)}”"
    aside = " ".join(filter(None, [aside, note.signed_with and sentence(note.signed_with)]))
    return Cell(f"{done}: {sentence(note.text)}" if note.text else done, aside)


def _outcome(trace: Trace, particulars: ReportDetails, note: Note) -> str:
    """Other rules may not have the decision, or may mean something else by its outcome."""
    rules = trace.rules
    label = next((link.rules for link in particulars.earlier if link.receipt == note.report), None)
    block = next((block for block in rules.decisions if block.name == note.decision), None)
    if not block or label not in (None, f"{rules.name}@{rules.version}"):
        return f"{spoken(note.decision).capitalize()}: {spoken(note.outcome)}"
    named = f"{rules.labels.name(block.name)}: " if len(rules.decisions) > 1 else ""
    return named + outcome_label(block, note.outcome)


def _report(note: Note, earlier_rules: str | None) -> Cell:
    if not earlier_rules:
        return Cell("This one")
    return Cell(note.report[:12], f"{when(note.report_time)}, {earlier_rules.replace('@', ' ')}")


def _carried(note: Note, particulars: ReportDetails) -> str:
    return "" if note.report in ("", particulars.receipt) else f" (Carried over from report {note.report[:12]}.)"


def _said(note: Note) -> str:
    return f"{by_whom(note)}: {sentence(note.text)}"
