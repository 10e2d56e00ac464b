"""The norms of `dementia-volumetry`: NOMIS's curves, calibrated on healthy people for each measuring tool."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize

from plainrule.models.norms.fitting import basis, z_scores
from plainrule.models.rounding import significant
from plainrule.neuro.anatomy import structure_name
from plainrule.rules import syntax as s

SIDES = ("left", "right")
LOBES = {
    "frontal": "superiorfrontal rostralmiddlefrontal caudalmiddlefrontal parsopercularis parsorbitalis "
    "lateralorbitofrontal medialorbitofrontal precentral paracentral frontalpole parstriangularis",
    "temporal": "superiortemporal middletemporal inferiortemporal bankssts fusiform entorhinal parahippocampal "
    "temporalpole transversetemporal",
    "parietal": "superiorparietal inferiorparietal postcentral precuneus supramarginal",
    "occipital": "lateraloccipital lingual cuneus pericalcarine",
}
"""The Desikan-Killiany regions of each lobe, as the segmenter has them."""


def both(*names):
    return [f"{side}_{name}" for name in names for side in SIDES]


def sideless(name):
    return name.removeprefix("left_").removeprefix("right_")


CORE = both("hippocampus", "amygdala", "lateral_ventricle", "inferior_lateral_ventricle")
LOBE_PARTS = {
    f"{side}_{lobe}": [f"{side}_{region}" for region in regions.split()]
    for lobe, regions in LOBES.items()
    for side in SIDES
}
SUMS = {
    "cortex": both("cerebral_cortex"),
    "white_matter": both("cerebral_white_matter"),
    "thalami": both("thalamus"),
    "brain_stem": ["brain_stem"],
    "cerebellum": both("cerebellum_cortex", "cerebellum_white_matter"),
    "ventricles": [*both("lateral_ventricle", "inferior_lateral_ventricle"), "third_ventricle", "fourth_ventricle"],
}
DEEP = both("caudate", "putamen", "pallidum", "accumbens", "ventral_dc")
BRAIN = [*(part for name, parts in SUMS.items() if name != "ventricles" for part in parts), *CORE[:4], *DEEP]
PARTS = {name: [name] for name in CORE} | LOBE_PARTS | {"whole_brain": BRAIN} | SUMS
"""What each volume with a norm is the sum of."""

ADULT_AGES, SYNTHSEG_AGES = (18, 30, 46, 62, 79, 96), (18, 34, 50, 65, 80, 96)
YOUNGEST_BY_SYNTHSEG = 50
USUAL_HEAD_MM3 = 1_500_000
_NOMIS_AGE, _NOMIS_HEAD_MM3 = 54.960257, 1523160.59
_SHARED_BY_A_SITE = 0.05
"""The people of one site count for less than as many from different sites, since they share a scanner."""
_FAILURE_Z = 4
_LOOSEST_BRIDGE = 2 / 3
"""The most that the bridge may scatter, as a share of the healthy spread at 70, for a centile to be given."""


def with_sums(table):
    sums = {name: table[parts].sum(axis=1, skipna=False) for name, parts in PARTS.items() if set(parts) <= set(table)}
    left, right = table.left_hippocampus, table.right_hippocampus
    return table.assign(**sums, asymmetry=200 * (left - right) / (left + right))


class Nomis:
    """The models of Potvin and others, for a 1 mm scan of usual quality on a Siemens 3 T."""

    def __init__(self, path):
        table = pd.read_csv(path).fillna(0)
        sides = table.table.map({"lh.aparc": "left_", "rh.aparc": "right_"}).fillna("")
        self._models = table.set_index(sides + table.region.str.removesuffix("_grayvol").map(structure_name))
        regions = self._models[self._models.table == "lh.aparc"].index
        whole = self._models.rmse["left_cerebral_cortex"]
        # One correlation between any two parts, such that the cortical regions add up to the cortex's own spread.
        self._correlation = brentq(lambda correlation: self._rmse(regions, correlation) - whole, 0, 1)

    @cache  # noqa: B019 (there is one instance, for as long as the script runs)
    def norm(self, name, ages=ADULT_AGES):
        ages = np.array(ages, float)
        if name == "asymmetry":
            return self._asymmetry(ages)
        parts = [name] if name in self._models.index else PARTS[name]
        medians = [self._median(parts, ages, male, USUAL_HEAD_MM3) for male in (0, 1)]
        small, large = (self._median(parts, 65, 0.5, USUAL_HEAD_MM3 * factor) for factor in (0.87, 1.13))
        is_log, rmse = self._models.scale[parts[0]] == "log10", self._rmse(parts, self._correlation)
        spread = np.full(len(ages), rmse * np.log(10)) if is_log else rmse / np.mean(medians, axis=0)
        return Curves(
            name, ages, np.log(medians), spread, float(not is_log), np.log(large / small) / np.log(1.13 / 0.87)
        )

    def _asymmetry(self, ages):
        left, right = (self.norm(name, tuple(ages)) for name in both("hippocampus"))
        return Curves("asymmetry", ages, 100 * (left.medians - right.medians), 70 * left.spread, None, 0.0)

    def _rmse(self, parts, correlation):
        each = self._models.rmse[parts].to_numpy()
        return np.sqrt(correlation * each.sum() ** 2 + (1 - correlation) * each @ each)

    def _median(self, parts, age, male, head_mm3):
        age, size, total = age - _NOMIS_AGE, head_mm3 - _NOMIS_HEAD_MM3, 0
        terms = {"intercept": 1, "voxel": 1, "sex_m": male, "age": age, "age2": age**2, "age3": age**3}
        terms |= {"etiv": size, "etiv2": size**2, "etiv3": size**3, "age_x_etiv": age * size}
        terms |= {"age_x_sex_m": age * male, "etiv_x_sex_m": size * male}
        for _, model in self._models.loc[parts].iterrows():
            value = sum(model[name] * term for name, term in terms.items())
            total = total + (10**value if model.scale == "log10" else value)
        return total


@dataclass(frozen=True)
class Curves:
    """One tool's norm. Where there is a skew, `medians` are logarithms. They have a row for each sex."""

    name: str
    ages: np.ndarray
    medians: np.ndarray
    spread: np.ndarray
    skew: float | None
    slope: float
    uncertainty: np.ndarray | None = None

    def residuals(self, table):
        weights, male = basis(self.ages, table.age.to_numpy()), (table.sex == "male").to_numpy()
        expected = np.where(male, weights @ self.medians[1], weights @ self.medians[0]) + self.slope * _size(table)
        values = table[self.name].to_numpy(float)
        return (values if self.skew is None else np.log(np.where(values > 0, values, np.nan))) - expected

    def spread_at(self, ages):
        return np.exp(basis(self.ages, np.asarray(ages, float)) @ np.log(self.spread))

    def z(self, table):
        return z_scores(self.residuals(table), self.spread_at(table.age), self.skew or 0.0)

    def section(self, category, *sources):
        """As the part of a `norm` statement that is for one category of `norm_set`."""
        relative = self.skew is not None
        medians = (
            s.Series.of((significant(np.exp(value), 4) if relative else round(value, 1) for value in row), unit, sex)
            for row, sex in zip(self.medians, ("female", "male"), strict=True)
            for unit in ["mm3" if relative else "%"]
        )
        return s.Norm(
            *map(s.Name, (self.name, "age", "sex")),
            s.Series.of(self.ages, "years"),
            tuple(medians),
            (s.Series.of((significant(value * (100 if relative else 1), 3) for value in self.spread), "%"),),
            round(self.skew, 2) + 0.0 if relative else None,
            s.Scaling(s.Name("intracranial"), s.Number(USUAL_HEAD_MM3, "mm3"), round(self.slope, 2) + 0.0),
            uncertainty=s.Series.of(round(value, 2) for value in self.uncertainty),
            cites=tuple(map(s.Name, sources)),
            when=s.Membership(s.Name("norm_set"), (category,)),
        )


def _size(table):
    return np.log(table.intracranial.to_numpy(float) / USUAL_HEAD_MM3)


def calibrated(curves, controls, *, same_tool, youngest=0):
    """The curves, moved and widened to fit these healthy people, by maximum likelihood with weak priors.

    For NOMIS's own tool only the level and the spread move, and little with age, since few controls are old. For
    another tool, ageing, sex and head size may differ too. Under the age `youngest` there are no controls: the
    curves keep the difference from NOMIS that they have there, and widen by half of what its trend would have added.
    """
    controls = controls[controls.age.between(max(youngest, curves.ages[0]), curves.ages[-1])]
    z = curves.residuals(controls) / curves.spread_at(controls.age)
    distance = np.abs(z - np.nanmedian(z))
    controls = controls[distance < _FAILURE_Z * 1.4826 * np.nanmedian(distance)]
    residuals, spreads = curves.residuals(controls), curves.spread_at(controls.age)
    per_site = controls.groupby("site").age.transform("size").to_numpy()
    weights = 1 / (1 + _SHARED_BY_A_SITE * (per_site - 1)) if same_tool else np.ones(len(controls))
    unit, middle = float(np.median(spreads)), controls.age.median()

    def terms(ages, male, size):
        span = (np.maximum(np.asarray(ages), youngest) - middle) / 50
        return np.column_stack(np.broadcast_arrays(1, span, male - 0.5, size * 10))

    design = terms(controls.age, (controls.sex == "male").to_numpy(float), _size(controls))
    # How far each constant is expected to move: four of the median in SDs, two of the spread, and the skew.
    allowed = np.array([10, 0.5, 0, 0, 1, 0.25, 0.5] if same_tool else [10, 1, 0.25, 0.5, 1, 0.25, 0.5])

    def loss(steps):
        x = steps * allowed
        left, widths = residuals - unit * design @ x[:4], design[:, :2] @ x[4:6]
        skew = 0.0 if curves.skew is None else curves.skew + x[6]
        z = z_scores(left, spreads * np.exp(widths), skew)
        return (weights @ (z * z / 2 + widths - skew * left) + steps @ steps / 2) / weights.sum()

    x = minimize(loss, np.r_[np.median(residuals) / unit / allowed[0], np.zeros(6)], method="L-BFGS-B").x * allowed
    sources = controls.site.nunique()
    between = pd.Series((residuals - unit * design @ x[:4]) / spreads).groupby(controls.site.to_numpy()).mean()
    free = allowed[:4] > 0
    covariance = np.linalg.inv((design[:, free].T * weights) @ design[:, free] + np.diag(allowed[:4][free] ** -2.0))
    at_ages = terms(curves.ages, 0.5, 0)[:, free]
    variance = between.var(ddof=0) / sources + ((at_ages @ covariance) * at_ages).sum(axis=1)
    spread = curves.spread * np.exp(terms(curves.ages, 0, 0)[:, :2] @ x[4:6])
    drift = unit * np.hypot(x[1], allowed[1]) / 2 * np.maximum(youngest - curves.ages, 0) / 50
    return replace(
        curves,
        medians=curves.medians + unit * np.array([terms(curves.ages, male, 0) @ x[:4] for male in (0, 1)]),
        spread=np.hypot(spread, drift),
        skew=None if curves.skew is None else curves.skew + x[6],
        slope=curves.slope + unit * 10 * x[3],
        uncertainty=np.sqrt(variance + drift**2 / (spread**2 + drift**2)),
    )


def freesurfer_norms(nomis, controls):
    """The controls have no lobes, so each lobe takes the cortex's change of level, and its added variance."""
    norms = {name: nomis.norm(name) for name in [*PARTS, "asymmetry"]}
    found = {name: calibrated(curves, controls, same_tool=True) for name, curves in norms.items() if name in controls}
    before, after = norms["cortex"], found["cortex"]
    for name in LOBE_PARTS:
        spread = np.sqrt(norms[name].spread ** 2 + np.maximum(after.spread**2 - before.spread**2, 0))
        medians = norms[name].medians + after.medians - before.medians
        found[name] = replace(norms[name], medians=medians, spread=spread, uncertainty=after.uncertainty)
    return {name: found[name] for name in norms}


def norms_on(nomis, controls, ages, names=(*PARTS, "asymmetry"), youngest=0):
    return {name: calibrated(nomis.norm(name, ages), controls, same_tool=False, youngest=youngest) for name in names}


@dataclass(frozen=True)
class Bridge:
    """How our segmenter's measurement differs from FreeSurfer's, on the norm's own scale."""

    offset: float
    scatter: float
    healthy_spread: float
    scans: int

    @property
    def is_tight(self):
        return self.scatter <= _LOOSEST_BRIDGE * self.healthy_spread


def bridges(norms, ours, theirs, head_ratios):
    """`ours` and `theirs` have a row for each scan. `head_ratios` are logarithms of our head size over eTIV."""
    found = {}
    for name in (name for name in norms if name in ours):
        curves = norms[name]
        # The two sides are pooled: nine scans cannot tell them apart.
        pooled = both(name.partition("_")[2]) if name in CORE else [name]
        gaps = ours[pooled] - theirs[pooled] if curves.skew is None else np.log(ours[pooled] / theirs[pooled])
        scatter = np.hypot(np.sqrt(gaps.var().mean()), curves.slope * head_ratios.std())
        offset = gaps.mean().mean() - curves.slope * head_ratios.mean()
        found[name] = Bridge(offset, scatter, float(curves.spread_at([70])[0]), len(gaps))
    for left, right in zip(CORE[::2], CORE[1::2], strict=True):
        found[left] = found[right] = max(found[left], found[right], key=lambda one: one.scatter / one.healthy_spread)
    return found


def bridged(curves, bridge):
    spread = np.hypot(curves.spread, bridge.scatter * np.sqrt(1 + 1 / bridge.scans))
    uncertainty = np.hypot(curves.uncertainty, bridge.scatter / np.sqrt(bridge.scans) / spread)
    return replace(curves, medians=curves.medians + bridge.offset, spread=spread, uncertainty=uncertainty)
