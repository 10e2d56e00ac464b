"""The parts of the template of `dementia-volumetry` that are fitted, or that must add up as the norms do."""

from dataclasses import replace

from plainrule.rules.writer import statement_text
from scripts.dementia_norms import BRAIN, CORE, LOBE_PARTS, LOBES, SUMS, both

LABELS = {"ventricles": "All ventricles"}


def parts(tools, errors, healthy):
    totals = {name: names for name, names in ({"whole_brain": BRAIN} | SUMS).items() if names != [name]}
    judged = {f"{name}_is_judged": _is_judged(name, healthy) for name in totals}
    gaps = (_gap(name, names) for name, names in totals.items() if name != "whole_brain")
    return (
        errors
        | judged
        | {
            "gaps": "\n".join(gaps),
            "lobes_given": " + ".join(f"{name}_given" for name in LOBE_PARTS),
            "a_given_lobe_is_small": " or ".join(map(_is_small, LOBES)),
            "regions": ", ".join(" ".join(LOBES.values()).split()),
            "sums": "\n".join([*map(_lobe, LOBES), *map(_sum, totals, totals.values())]),
            "bridged_weights": _weights(tools["bridged"].weights),
            "weights": _weights(tools["freesurfer"].weights),
            "norms": "\n".join(_norm(name, tools) for name in tools["freesurfer"].curves),
        }
    )


def _lobe(lobe):
    regions = [f"SIDE_{region}" for region in LOBES[lobe].split()]
    return f"""define SIDE_{lobe}_given "{{SIDE}} {lobe} lobe given"
  for each SIDE in left, right
  when SIDE_{lobe}_lobe is not missing or ({_given(regions, "and")}) gives 1
  otherwise gives 0
define SIDE_{lobe} "{{SIDE}} {lobe} lobe" in mm3
  for each SIDE in left, right
  when SIDE_{lobe}_lobe is not missing gives SIDE_{lobe}_lobe
  otherwise gives {" + ".join(regions)}"""


def _given(names, word):
    return f" {word} ".join(f"{name} is not missing" for name in names if name not in CORE)


def _is_small(lobe):
    """As `frontotemporal_z` and `posterior_z` have it, for the sides that were given."""
    left, right = (f"{name}_given is above 0" for name in both(lobe))
    return (
        f"({left} and left_{lobe}_z is below -3.03) or ({right} and right_{lobe}_z is below -3.03) "
        f"or ({left} and {right} and (left_{lobe}_z + right_{lobe}_z) / 2 is below -2.33)"
    )


def _is_judged(name, healthy):
    """A sum is judged if it is whole. It is waited for if a part that was given is far from its usual share."""
    if name == "whole_brain":
        return _given(BRAIN, "and")
    tests = [_given(SUMS[name], "and")]
    for part in (part for part in SUMS[name] if part not in CORE):
        share = (healthy[part] / healthy[name]).median()
        small = f"below {share:.2f} * {name}_expected * (1 - 2 * {name}_spread)"
        doubt = f"above {3 * share:.2f} * {name}_expected" if name == "ventricles" else small
        tests.append(f"{part} is not missing and {part} is {doubt}")
    return "({})".format(" or ".join(f"({test})" for test in tests))


def _gap(name, names):
    return f"""  rule part_of_{name}
    when ({_given(names, "or")}) and not ({_given(names, "and")})
    say "{_label(name)}: only a part was measured.\""""


def _label(name):
    return LABELS.get(name, name.replace("_", " ").capitalize())


def _sum(name, names):
    return f'define {name} "{_label(name)}" in mm3 as {" + ".join(names)}'


def _weights(weights):
    terms = (f" {'-' if weight < 0 else '+'} {abs(weight)} * {name}" for name, weight in weights.items() if name)
    return f"{weights['']}{''.join(terms)}"


def _norm(name, tools):
    first, *others = (
        part.curves[name].section(key, *part.sources) for key, part in tools.items() if name in part.curves
    )
    return statement_text(replace(first, others=tuple(others)))
