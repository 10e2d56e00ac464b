"""The parts of the template of `dementia-volumetry` that are fitted, or that must add up as the norms do."""

from dataclasses import replace

from plainrule.rules.writer import statement_text
from scripts.dementia_norms import BRAIN, LOBE_PARTS, LOBES, SUMS

LABELS = {"ventricles": "All ventricles"}


def parts(tools, errors):
    totals = {name: names for name, names in ({"whole_brain": BRAIN} | SUMS).items() if names != [name]}
    signs = [*(f"{name}_lobe" for name in LOBE_PARTS), *(regions[-1] for regions in LOBE_PARTS.values())]
    return errors | {
        "any_lobe": " or ".join(f"{name} is not missing" for name in signs),
        "regions": ", ".join(" ".join(LOBES.values()).split()),
        "sums": "\n".join([*map(_lobe, LOBES), *map(_sum, totals, totals.values())]),
        "bridged_weights": _weights(tools["bridged"].weights),
        "weights": _weights(tools["freesurfer"].weights),
        "norms": "\n".join(_norm(name, tools) for name in tools["freesurfer"].curves),
    }


def _lobe(lobe):
    return f"""define SIDE_{lobe} "{{SIDE}} {lobe} lobe" in mm3
  for each SIDE in left, right
  when SIDE_{lobe}_lobe is not missing gives SIDE_{lobe}_lobe
  otherwise gives {" + ".join(f"SIDE_{region}" for region in LOBES[lobe].split())}"""


def _sum(name, names):
    return f'define {name} "{LABELS.get(name, name.replace("_", " ").capitalize())}" in mm3 as {" + ".join(names)}'


def _weights(weights):
    terms = (f" {'-' if weight < 0 else '+'} {abs(weight)} * {name}" for name, weight in weights.items() if name)
    return f"{weights['']}{''.join(terms)}"


def _norm(name, tools):
    first, *others = (
        part.curves[name].section(key, *part.sources) for key, part in tools.items() if name in part.curves
    )
    return statement_text(replace(first, others=tuple(others)))
