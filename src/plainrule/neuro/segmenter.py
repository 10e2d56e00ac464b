"""What plainrule's segmenter labels, and what is known of its errors. Reports from tables read this too."""

from plainrule.rules.syntax import Tool

TOOL, VERSION = "plainrule brain", "1.0"

_MIDLINE = {14: "third_ventricle", 15: "fourth_ventricle", 16: "brain_stem", 24: "csf"}
_PAIRED = {
    "cerebral_white_matter": (2, 41),
    "cerebral_cortex": (3, 42),
    "lateral_ventricle": (4, 43),
    "inferior_lateral_ventricle": (5, 44),
    "cerebellum_white_matter": (7, 46),
    "cerebellum_cortex": (8, 47),
    "thalamus": (10, 49),
    "caudate": (11, 50),
    "putamen": (12, 51),
    "pallidum": (13, 52),
    "hippocampus": (17, 53),
    "amygdala": (18, 54),
    "accumbens": (26, 58),
    "ventral_dc": (28, 60),
}
SIDES = ("left", "right")
STRUCTURES = _MIDLINE | {
    labels[position]: f"{side}_{name}" for position, side in enumerate(SIDES) for name, labels in _PAIRED.items()
}
"""By FreeSurfer's numbers, in the order of the network's output."""
MIRRORED = {one: other for pair in _PAIRED.values() for one, other in (pair, pair[::-1])}
LOBES = ("frontal", "parietal", "temporal", "occipital", "cingulate", "insular")
LOBE_NAMES = tuple(f"{side}_{lobe}_lobe" for side in SIDES for lobe in LOBES)
WHITE_MATTER, CORTEX, HIPPOCAMPI = (
    _PAIRED[name] for name in ("cerebral_white_matter", "cerebral_cortex", "hippocampus")
)

THIN, T1 = "thin", "T1"
THICKEST_THIN_MM = 1.5
MOTION = ("motion", "suspected")


def protocol_cautions(tool: Tool | None) -> list[str]:
    """What a reader must know of volumes that the segmenter took from a scan of this kind."""
    settings = dict(tool.settings) if tool and tool.name == TOOL else {}
    cautions = []
    if (slices := settings.get("slices", THIN)) != THIN:
        cautions.append(
            f"The slices are thick ({slices}). That makes the hippocampi measure too large, so a normal "
            f"volume does not rule out atrophy. Use a 3D T1 scan with slices of at most {THICKEST_THIN_MM} mm."
        )
    if settings.get("contrast", T1) != T1:
        cautions.append("The scan is not T1-weighted, and the segmenter's accuracy was measured on T1 scans alone.")
    if MOTION in settings.items():
        cautions.append(
            "The scan shows signs of motion, which can make the hippocampi measure 13 % too large, so "
            "a normal volume does not rule out atrophy."
        )
    return cautions
