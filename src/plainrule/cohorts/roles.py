"""The role of a column, going by its header: age, sex, site, person, id or date."""

import re

from plainrule.engine.details import detail_named
from plainrule.engine.headers import ColumnHeader, HeaderMatcher, id_column, split_header
from plainrule.neuro.anatomy import structure_name
from plainrule.rules.populations import COVARIATES
from plainrule.rules.units import unit_named

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_CLINICAL_UNIT = re.compile(r"hz|khz|db|mmhg|kpa|bpm|hu|suvr?|points|°[cf]|\w{1,6}/\w{1,4}", re.I)
_PERSON = re.compile(r"(sub|subj|subject|participant|patient|person)(id|no|number|code)?|ptid|pid|rid|mrn|eid")
_SITE = re.compile(r"(site|cent(re|er)|hospital|scanner)(id|name|code)?")
_NOMINAL = re.compile(r"(pt)?(race|raceth|raccat|ethnicity|ethnicgroup|ethcat)")
_NEVER_ZERO = re.compile(
    r"bmi|bodymassindex|(body)?(weight|height)|heartrate|pulse(rate)?|map|meanarterialpressure|skinthickness"
    r"|(s|d|syst?|dia(st?)?|systolic|diastolic|mean|t?rest(ing)?)?(bps?|bloodpressure)(sys|dia)?|syst|diast"
    r"|(fasting|plasma|serum|total)?(glucose|cholesterol|chol|creatinine|insulin|albumin|sodium|ha?emoglobin|hg?b)"
)
_COVARIATES = HeaderMatcher(COVARIATES.values())


def name_and_unit(header: str) -> ColumnHeader:
    """A header's name and unit. Brackets that hold no unit stay in the name.

    >>> name_and_unit("Pressure (mmHg)").unit, name_and_unit("MMSE (baseline)").stem
    ('mmHg', 'MMSE (baseline)')
    """
    stem, unit = split_header(header)
    is_unit = unit and (not unit_named(unit).is_label or _CLINICAL_UNIT.fullmatch(unit))
    return ColumnHeader(stem, unit) if is_unit else ColumnHeader(header.strip(), None)


def is_age(header: str) -> bool:
    return detail_named(header) == "age"


def usual_name(header: str) -> str:
    """The one name of what a column holds, such as `sex` for PTGENDER."""
    return "age" if is_age(header) else "sex" if is_sex(header) else structure_name(name_and_unit(header).stem)


def is_sex(header: str) -> bool:
    return detail_named(header) == "sex"


def is_nominal(header: str) -> bool:
    """Whether a column's numbers can only be codes, on whose meaning no two tables need agree."""
    return is_sex(header) or bool(_NOMINAL.fullmatch(_key(header)))


def is_never_zero(header: str) -> bool:
    """Whether no living patient has none of this."""
    return bool(_NEVER_ZERO.fullmatch(_key(name_and_unit(header).stem)))


def is_site(header: str) -> bool:
    return bool(_SITE.fullmatch(_key(header)))


def names_a_person(header: str) -> bool:
    return bool(_PERSON.fullmatch(_key(header)))


def is_id(header: str) -> bool:
    """Whether a header is that of an identifier.

    >>> [is_id(header) for header in ("ScanDir ID", "imageID", "RID", "Unnamed: 0", "thyroid", "lipid")]
    [True, True, True, True, False, False]
    """
    words = words_of(header)
    marked = words[-1:] in (["id"], ["uid"], ["uuid"]) or words[:1] in (["id"], ["unnamed"], ["accession"])
    return marked or names_a_person(header) or id_column([header]) is not None


def is_date(header: str) -> bool:
    return any(word in ("date", "dob", "timestamp", "datetime", "examdate", "birthdate") for word in words_of(header))


def words_of(header: str) -> list[str]:
    return [word.casefold() for word in _WORDS.findall(header)]


def _key(header: str) -> str:
    return "".join(words_of(header))


def is_covariate(header: str) -> bool:
    return is_age(header) or is_sex(header) or bool(_COVARIATES.match(header))
