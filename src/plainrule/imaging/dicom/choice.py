"""Which series of a study to measure. Headers only narrow the choice: the gate still judges the voxels."""

import re
from collections.abc import Sequence

import numpy as np

from plainrule.engine.dates import completed_months
from plainrule.errors import Message, Option, PlainruleError
from plainrule.imaging.dicom import ADULT_YEARS, CHILD
from plainrule.imaging.dicom.series import MOST_SLICES, Series

CONTRAST = Message(
    "was made with a contrast agent, which is outside the segmenter's use", "give a series from before the injection"
)

_FEWEST_SLICES = 16
_THIN_MM = 1.5
_LONG_ECHO_MS = 30
_SAME_PLACE_MM = 0.01
_MOST_LISTED = 12


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?<![a-z])(?:{pattern})(?![a-z])", re.IGNORECASE)


_T1 = re.compile(r"t1|mp[-_ ]?2?rage|spgr|bravo|tfl3d|tfe", re.IGNORECASE)
_NOT_T1 = re.compile(r"t2|flair|dark.?fluid|spcir|(?<![a-z])pdw?(?![a-z])", re.IGNORECASE)
_NOT_STRUCTURAL = _words(
    "locali[sz]er|[a-z]*scout|survey|dwi|dti|diff(?:usion)?|adc|tracew?|bold|fmri|asl|perf(?:usion)?|swi|swan|tof"
    "|mra|mrv|angio|m?ip|minip|mosaic|projection|field.?map|calibration|inv1|t1.?map"
)
_OTHER_PART = _words("[ctl]?spine|lumbar|cervical|knee|shoulder|abdomen|pelvis|liver|heart|breast|prostate")
_CONTRAST = r"gd|gad[a-z]*|km|ce|mdc|contrast|c\+|\+ ?c"
_NO_CONTRAST = _words(rf"(?:pre|non?|without|w/?o|ohne|sans|sin|senza)[-_ ]?(?:{_CONTRAST})")
_WITH_CONTRAST = _words(rf"(?:post[-_ ]?)?(?:{_CONTRAST})|[a-z]+\+ ?c|post(?![-_ .]?(?:op|fossa|proc))")
_NO_AGENT = re.compile(r"(?:no|none|non|nein|n/?a|native?|unknown|without.*|no .*|[-0. ]*)", re.IGNORECASE)


def choose(study: Sequence[Series], asked: str | None = None) -> Series:
    """The best structural series, of those that are `asked` for by number, UID or part of the description."""
    if asked and not (matching := _named(study, asked)):
        raise PlainruleError(f"has no series `{asked}`", "choose among " + _listing(study))
    candidates = matching if asked else study
    usable = [series for series in candidates if not objection(series, is_asked=bool(asked))]
    if not usable and len(candidates) == 1:
        why = objection(candidates[0], is_asked=bool(asked))
        assert why
        raise PlainruleError(f"{candidates[0]} {why.problem}", why.remedy)
    if not usable:
        raise PlainruleError(f"has no series to measure: {_listing(candidates)}", "give a T1-weighted MR of the head")
    best = max(usable, key=merit)
    if (age := _age_years(best)) is not None and age < ADULT_YEARS:
        raise PlainruleError(CHILD)
    return best


def reason_for(best: Series, study: Sequence[Series]) -> Message:
    """Which series was chosen, and which others could have been."""
    others = [series for series in study if series is not best and not objection(series)]
    said = f"measuring {best} ({len(best.frames)} slices of {best.coarsest_mm:.2g} mm)"
    said += f", the best of {len(study)}" if study[1:] else ""
    return Message(said, f"{_listing(others)} can be chosen with " + Option("series") if others else "")


def objection(series: Series, *, is_asked: bool = False) -> Message | None:
    """Why a series cannot be measured. What its name suggests does not count against one that the user asks for."""
    texts, remedy = series.texts, "give a T1-weighted MR of the whole head"
    if texts["Modality"] != "MR":
        return Message(f"is {texts['Modality'] or 'of no stated modality'}, not MR", remedy)
    if not series.frames:
        return Message("does not say where its slices lie", "export the original images, not screen captures")
    if not _FEWEST_SLICES <= len(series.frames) <= MOST_SLICES:
        return Message(
            f"has fewer than {_FEWEST_SLICES} slices, or more than {MOST_SLICES:,}", "give the folder of a whole series"
        )
    if np.median(series.steps_mm) < _SAME_PLACE_MM:
        return Message("holds several images of each slice", remedy)
    if has_contrast(series):
        return CONTRAST
    if not series.is_magnitude or (not is_asked and _NOT_STRUCTURAL.search(f"{_name(series)} {texts['ImageType']}")):
        return Message("is not a structural scan", remedy)
    return None


def is_auxiliary(series: Series) -> bool:
    """Whether its headers show MR of another kind, such as a localizer or a FLAIR, which a T1 usually comes with."""
    texts = series.texts
    is_other_weighting = not _is_t1(series) and (
        series.number("EchoTime") >= _LONG_ECHO_MS or _NOT_T1.search(f"{_name(series)} {texts['AcquisitionContrast']}")
    )
    is_other_kind = not series.is_magnitude or _NOT_STRUCTURAL.search(f"{_name(series)} {texts['ImageType']}")
    return texts["Modality"] == "MR" and bool(is_other_weighting or is_other_kind or not series.frames)


def has_contrast(series: Series) -> bool:
    texts = series.texts
    is_given = not _NO_AGENT.fullmatch(texts["ContrastBolusAgent"]) or series.number("ContrastBolusVolume") > 0
    is_named = _WITH_CONTRAST.search(_NO_CONTRAST.sub("", _name(series)))
    return bool(is_given or is_named or texts["ContrastBolusAgentAdministered"] == "YES")


def _age_years(series: Series) -> float | None:
    born, scanned = series.birth_date, series.scan_date
    return completed_months(born, scanned) / 12 if born and scanned else series.stated_years


def _name(series: Series) -> str:
    """A protocol's name may be that of the whole examination, such as "Brain with and without contrast"."""
    return series.texts["SeriesDescription"] or series.texts["ProtocolName"]


def _is_t1(series: Series) -> bool:
    texts = series.texts
    if texts["AcquisitionContrast"] not in ("", "UNKNOWN", "MIXED"):
        return texts["AcquisitionContrast"] == "T1"
    for name in (_name(series), texts["SequenceName"] + texts["PulseSequenceName"]):
        if re.search("t1", name, re.IGNORECASE) or _NOT_T1.search(name):
            return bool(re.search("t1", name, re.IGNORECASE))
        if _T1.search(name):
            return True
    echo_ms, inversion_ms = series.number("EchoTime"), series.number("InversionTime")
    return 0 < echo_ms < _LONG_ECHO_MS and (0 < series.number("RepetitionTime") < 900 or 0 < inversion_ms < 1400)


def merit(series: Series) -> tuple[float, ...]:
    """Of two that are alike the later wins, since a scan is repeated when the patient has moved."""
    texts = series.texts
    return (
        not _OTHER_PART.search(f"{texts['BodyPartExamined']} {_name(series)}"),
        _is_t1(series),
        series.coarsest_mm <= _THIN_MM + _SAME_PLACE_MM,
        series.coarsest_mm * len(series.frames) >= 120,
        not texts["ImageType"].startswith("DERIVED"),
        -round(series.coarsest_mm, 1),
        series.number("SeriesNumber"),
        -series.number("EchoTime"),
    )


def _named(study: Sequence[Series], asked: str) -> list[Series]:
    asked = asked.strip().casefold()
    keywords = ("SeriesNumber", "SeriesInstanceUID", "SeriesDescription")
    exact = [series for series in study if asked in (series.texts[keyword].casefold() for keyword in keywords)]
    return exact or [series for series in study if not asked.isdecimal() and asked in _name(series).casefold()]


def _listing(study: Sequence[Series]) -> str:
    ordered = sorted(study, key=lambda series: series.number("SeriesNumber"))
    named = [f"{series} ({why.problem})" if (why := objection(series)) else str(series) for series in ordered]
    return ", ".join(named[:_MOST_LISTED]) + (" and others" if named[_MOST_LISTED:] else "")
