"""Rule files for the tests. Every number in them is invented."""

from plainrule.engine import RuleSet

HEAD = """format 1
ruleset screen version 1.0.0
input age in years, plausible 0 to 120
input volume in mm3, plausible 500 to 8000
input sex is one of female, male
"""

SCREEN = """format 1
ruleset screen version 1.0.0
  measured with "FreeSurfer"
source local "A cohort"
input age "Age" in years, plausible 0 to 120
input sex is one of female, male
input left in mm3, plausible 500 to 8000, error 3 %
input right in mm3, plausible 500 to 8000
require studied
  when age is at least 55 years
define both in mm3 as left + right
define asymmetry as abs(left - right) / both
likelihood ratio of both
  dementia has mean 6000 mm3, sd 1000 mm3
  control has mean 7200 mm3, sd 900 mm3
findings notes
  rule lopsided
    when asymmetry is above 0.1
    say "The sides differ."
    cite local
decide impression
  outcome atrophy, abnormal
  outcome no_atrophy, normal
  rule small_for_a_man
    when sex is male and both is below 6800 mm3
    then atrophy
    support 41 of 46
  rule small
    when both is below 6200 mm3
    then atrophy
    cite local
  otherwise preserved
    then no_atrophy
"""


def decision(*rules, head=HEAD):
    """Each rule is a condition, or None for `otherwise`, and an outcome."""
    lines = [
        f"  rule r{at}\n    when {when}\n    then {then}" if when else f"  otherwise r{at}\n    then {then}"
        for at, (when, then) in enumerate(rules)
    ]
    return RuleSet.parse(f"{head}decide result\n" + "\n".join(lines))


def cells(witness):
    return {header: cell for record in witness.case.records for header, cell in record.cells.items()}
