"""The UCUM codes of the units that rule files use."""

from plainrule.rules.units import unit_named

_AS_WRITTEN = "um mm cm m mm2 cm2 m2 mm3 cm3 m3 uL mL dL L ms s min h ug mg g kg % 1"
_LABELS_AS_WRITTEN = "ng pg mol mmol umol nmol pmol Hz Bq kBq MBq Pa kPa"
_CODES = {
    **{symbol: symbol for symbol in f"{_AS_WRITTEN} {_LABELS_AS_WRITTEN}".split()},
    "days": "d",
    "weeks": "wk",
    "months": "mo",
    "years": "a",
    "mmHg": "mm[Hg]",
    "HU": "[hnsf'U]",
}


def ucum_code(unit: str | None) -> str | None:
    """None for a unit that is not known here: a guess, or a UCUM annotation, would state what it may not be.

    >>> [ucum_code(unit) for unit in ("mm³", "cc/yr", None, "points")]
    ['mm3', 'cm3/a', '1', None]
    """
    codes = [_CODES.get(unit_named(part.strip()).symbol) for part in (unit or "1").split("/")]
    return "/".join(filter(None, codes)) if all(codes) and len(codes) <= 2 else None
