"""The section of a patient's report that shows the images. Nothing heavy is imported for a case without any."""

from collections.abc import Iterable
from pathlib import Path

from plainrule.engine import Trace
from plainrule.engine.case import Record
from plainrule.engine.explanation import RuleState
from plainrule.errors import Message, PlainruleError
from plainrule.imaging.scans import is_image, segmentation_of
from plainrule.reports.render.document import Block, Notice, Section
from plainrule.rules import syntax as s
from plainrule.workflows.images.finding import ImageSources
from plainrule.workflows.images.kept import NOT_MEASURED, KeptScans, scan_hash


def image_section(trace: Trace, imaging: ImageSources) -> Section:
    """Slices with the regions of the fired rules outlined, and PET's map. It has no blocks if there is no image.

    An image that cannot be drawn becomes a notice, and never costs the report.
    """
    if digest := scan_hash(trace.case.records):
        return Section("Images", _head_pictures(imaging.kept, digest))
    drawable = {(path, record.tool): None for record in trace.case.records if (path := _image(record, imaging))}
    blocks = [block for path, tool in drawable for block in _pictures(trace, imaging, path, tool)]
    return Section("Images", blocks)


def not_measured(trace: Trace, imaging: ImageSources) -> list[Notice]:
    gaps = [gap for record in trace.case.records for gap in imaging.absent.get(record.place, ())]
    gaps += [gap for record in trace.case.records for gap in str(record.cells.get(NOT_MEASURED, "")).splitlines()]
    return [Notice("Not measured in the images", [gap.replace("`", "") for gap in gaps])] if gaps else []


def _head_pictures(kept: KeptScans, digest: str) -> list[Block]:
    from plainrule.workflows.images.overlays import figures

    try:
        return [*figures(kept.read(digest))]
    except PlainruleError as error:
        return [Notice("No picture", [error.message])]


def images_left_out(trace: Trace) -> Section:
    """For a copy made from the log. Only head scans are kept: other files may no longer be this patient's."""
    if scan_hash(trace.case.records):
        return image_section(trace, ImageSources())
    places = [Path(reading.record.place) for reading in trace.readings.values()]
    pictured = any(
        is_image(path) or (path.suffix == ".stats" and (segmentation_of(path) or not path.exists())) for path in places
    )
    text = "This copy was made from the recorded measurements. Any slice pictures are in the report as first issued."
    return Section("Images", [Notice("Pictures not repeated", [text])] if pictured else [])


def _image(record: Record, imaging: ImageSources) -> Path | None:
    if record.place.endswith(".stats"):
        return segmentation_of(Path(record.place))
    return Path(record.place) if record.tool in imaging.methods and is_image(Path(record.place)) else None


def _pictures(trace: Trace, imaging: ImageSources, path: Path, tool: s.Tool | None) -> list[Block]:
    from plainrule.workflows.images.slicing import SliceRequest, draw

    columns = {
        name: reading.header
        for name in trace.rules.plan.inputs
        if (reading := trace.readings.get(name)) and reading.record.tool == tool
        if _image(reading.record, imaging) == path
    }
    if not columns:
        return []
    fired = _behind(trace, _fired_names(trace))
    blocks = trace.rules.file.all(s.Block)
    request = SliceRequest(
        path,
        imaging.methods.get(tool) if tool else None,
        imaging.anatomy,
        fired=[header for name, header in columns.items() if name in fired],
        read=list(columns.values()),
        is_withheld=bool(blocks) and all(trace.is_withheld(block.name) for block in blocks),
    )
    try:
        return draw(request)
    except PlainruleError as error:
        return [Notice("No picture", [Message(error.message.problem, place=error.message.place)])]


def _fired_names(trace: Trace) -> Iterable[str]:
    """What the fired rules read. An `otherwise` rests on all that the rules before it read."""
    for entry in trace.explanation.rules:
        if entry.state is RuleState.FIRED:
            is_default = entry.block.kind is s.Kind.DECIDE and entry.rule.when is None
            yield from s.names_in(*s.terms_of(entry.block if is_default else entry.rule))


def _behind(trace: Trace, names: Iterable[str]) -> set[str]:
    """These names and all that they are computed from. Another block counts through its own fired rules."""
    steps, found, waiting = trace.rules.plan.steps, set[str](), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            if name in steps and not isinstance(steps[name], s.Block):
                waiting += s.names_in(*s.terms_of(steps[name]))
    return found
