"""Brain volumes as radiologists read them: in mL and as a share of the head, with the lobes as a picture."""

from collections.abc import Collection, Iterator, Sequence

from plainrule.engine import RuleSet, Trace
from plainrule.engine.cells import CellStatus
from plainrule.engine.centiles import USUAL, Centile
from plainrule.engine.wording import centile_text
from plainrule.neuro.anatomy import HEAD_SIZE
from plainrule.reports.figures.lobes import LOBES, LobeCentile, lobe_diagram
from plainrule.reports.render.document import Bullets, Cell, Column, Paragraph, Row, Section, Table
from plainrule.reports.render.notation import with_minus
from plainrule.rules import syntax as s

MM3_IN_ML = 1000
_TOO_WIDE = "too wide"
_WHY_TOO_WIDE = (
    "An interval that is too wide covers the whole usual range: the error that the rules allow for, which may be "
    "another tool's, is about as large as the spread among healthy people."
)
_COLUMNS = (
    Column("Structure", width=2.9),
    Column("Volume", "right"),
    Column("Of the head", "right"),
    Column(f"Usual, centiles {USUAL[0]} to {USUAL[1]}", "right", 1.6),
    Column("Centile", "right", 1.15),
    Column("95 % interval", "right", 1.5),
)


def is_volumetry(rules: RuleSet) -> bool:
    """Format 1 keeps the table that its logged reports had."""
    head = rules.plan.inputs.get(HEAD_SIZE)
    return rules.file.format > 1 and bool(rules.plan.norms and head and head.unit == "mm3")


def lacks_a_norm(trace: Trace) -> bool:
    """Whether a volume that the rules need was measured, but has no centile with this tool."""
    subjects = (norm.subject.name for norm in trace.rules.checked.logic.norms)
    needed = (name for name in subjects if name in trace.readings and not trace.rules.plan.inputs[name].optional)
    return is_volumetry(trace.rules) and any(name not in trace.centiles for name in needed)


def sides_joined(findings: Sequence[str]) -> list[str]:
    """What is found alike on both sides takes one line, so that a severe case can still be read at a glance.

    >>> sides_joined(["Left lobe: small.", "Right lobe: small.", "Right horn: large."])
    ['Left and right lobe: small.', 'Right horn: large.']
    """
    left = (text.removeprefix("Left ") for text in findings if text.startswith("Left ") and ":" in text)
    both = [text for text in left if f"Right {text}" in findings]
    joined = {f"{side} {text}": f"Left and right {text}" for text in both for side in ("Left", "Right")}
    return list(dict.fromkeys(joined.get(text, text) for text in findings))


def volume_table(trace: Trace, flagged: Collection[str]) -> Table:
    return Table(_COLUMNS, [Row(cells) for cells in _rows(trace, flagged)])


def volume_list(trace: Trace) -> Bullets:
    def line(name: Cell, volume: Cell, share: Cell, usual: Cell, centile: Cell, interval: Cell) -> str:
        text = f"{name.text}: {volume.text}" + (f" ({share.text} of the head)" if share.text else "")
        return text + (
            f", centile {centile.text} (95 % interval {interval.text}); usual {usual.text}" if usual.text else ""
        )

    return Bullets([line(*cells) for cells in _rows(trace, ())])


def interval_notes(trace: Trace) -> list[Paragraph]:
    """To follow the table or the list."""
    is_said = is_volumetry(trace.rules) and any(_is_too_wide(found) for found in trace.centiles.values())
    return [Paragraph(_WHY_TOO_WIDE, small=True)] if is_said else []


def _is_too_wide(found: Centile) -> bool:
    return found.interval is not None and found.interval[0] < USUAL[0] and found.interval[1] > USUAL[1]


def lobes(trace: Trace) -> Iterator[Section]:
    found = {
        name: LobeCentile(centile.centile, trace.explanation.text(centile.norm.names.centile))
        for name, centile in trace.centiles.items()
        if name.removeprefix("left_").removeprefix("right_") in LOBES
    }
    if found:
        yield Section("", [lobe_diagram(found)])


def _rows(trace: Trace, flagged: Collection[str]) -> Iterator[list[Cell]]:
    """What has a norm, and whatever else the rules need. An optional volume that nothing gives has no row."""
    rules, head = trace.rules, trace.number(HEAD_SIZE)
    needed = [name for name, item in rules.plan.inputs.items() if not item.optional and name not in ("age", "sex")]
    for name in dict.fromkeys([*needed, *(norm.subject.name for norm in rules.file.all(s.Norm))]):
        value, label = trace.number(name), Cell(rules.labels.name(name))
        if value is None:
            yield from [[label, _absent(trace, name), *[Cell("")] * 4]] if name in needed else []
            continue
        is_part = head and name != HEAD_SIZE and trace.explanation.unit(name) == "mm3"
        share = f"{_rounded(100 * value / head, 2)} %" if head and is_part else ""
        yield [label, Cell(volume_text(trace, name, value)), Cell(share), *_placed(trace, name, flagged)]


def _absent(trace: Trace, name: str) -> Cell:
    entry = trace.explanation.inputs[name]
    given = f"given as {entry.cell[:40]}" if entry.cell and entry.status is not CellStatus.MISSING else ""
    return Cell(entry.status.capitalize(), given, "undetermined")


def _placed(trace: Trace, name: str, flagged: Collection[str]) -> list[Cell]:
    found, names = trace.centiles.get(name), s.NormNames.of(name)
    if not found:
        return [Cell(""), Cell("No norm" if names.z in trace.rules.plan.norms else ""), Cell("")]
    centile = Cell(trace.explanation.text(names.centile), tone="abnormal" if names.centile in flagged else None)
    interval = " to ".join(dict.fromkeys(map(centile_text, found.interval or ())))
    if _is_too_wide(found):
        interval = _TOO_WIDE
    return [Cell(_usual(trace, found)), centile, Cell(interval or "not stated")]


def _usual(trace: Trace, found: Centile) -> str:
    low, high = (volume_text(trace, found.norm.subject.name, end) for end in found.usual or (0, 0))
    return f"{low.partition(' ')[0]} to {high}" if found.usual else "not known"


def volume_text(trace: Trace, name: str, value: float) -> str:
    """A value of the measurement `name`, in mL if it is a volume."""
    unit = trace.explanation.unit(name)
    if unit == "mm3":
        return f"{_rounded(value / MM3_IN_ML, 3)} mL"
    return with_minus(f"{value:.1f} {unit}" if unit == "%" else f"{_rounded(value, 3)} {unit or ''}".rstrip())


def _rounded(value: float, digits: int) -> str:
    """To this many digits, but with every whole one, and with at most two decimals.

    >>> [_rounded(value, 3) for value in (1520.3, 70.04, 3.371, 0.581)], _rounded(0.0412, 2)
    (['1520', '70.0', '3.37', '0.58'], '0.04')
    """
    whole = len(str(int(abs(value)))) if abs(value) >= 1 else 0
    return f"{value:.{min(max(digits - whole, 0), 2)}f}"
