"""From a rule set and a site's healthy controls to the rule set for that site."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from importlib.metadata import version

from plainrule.cohorts.target import healthy_label
from plainrule.engine import RuleSet
from plainrule.engine.batch import Batch
from plainrule.engine.plan import name_of
from plainrule.engine.tools import choice_in
from plainrule.engine.wording import short_number, with_unit
from plainrule.errors import Option, PlainruleError, UsageError
from plainrule.models.adapting.corrections import (
    FEWEST_CONTROLS,
    Offset,
    adapted_norm,
    is_rating,
    measured_name,
    offset,
    on_local_scale,
    trusted,
    with_correction,
)
from plainrule.models.adapting.examples import with_z_scores_kept
from plainrule.models.adapting.narrowing import narrowed, without_norms
from plainrule.models.drafting.draft import with_tools
from plainrule.models.drafting.examples import with_examples_answered
from plainrule.models.drift.scale import SDS_IN_RANGE, Observed, ReferenceScale, observe, yardsticks
from plainrule.rules import syntax as s
from plainrule.rules.names import spelling_key
from plainrule.words import listed

_HEAD_SIZE = "intracranial"
_NOT_HERE = "Not measured at this site. For {}: "


@dataclass(frozen=True, slots=True)
class Site:
    name: str
    slug: str
    tools: Mapping[str, s.Tool | None]
    """The tool of each input that the controls have."""


@dataclass(frozen=True, slots=True)
class Adaptation:
    rules: RuleSet
    offsets: tuple[Offset, ...]
    """Each under the name of what was measured."""
    unmeasured: tuple[str, ...]
    """What is as it was, since too few controls had it or the parent does not say how it lies in health."""

    @property
    def controls(self) -> int:
        return max(offset.controls for offset in self.offsets)

    @property
    def differences(self) -> list[str]:
        """Each offset that matters, in words."""
        mattering = (offset for offset in self.offsets if offset.matters(len(self.offsets)))
        return [f"{self.rules.labels.mention(offset.name)} {in_words(offset, self.rules)}" for offset in mattering]

    @property
    def doubt_sds(self) -> float:
        """Half the widest 95 % interval of an offset."""
        return max(1.96 * offset.error / offset.sd for offset in self.offsets)


def with_controls(rules: RuleSet, healthy: str | None) -> RuleSet:
    """The rule set with the healthy class marked in its reference: the one named, else one called `control` or such."""
    reference = rules.file.reference
    names = [group.name for group in reference.groups] if reference else []
    if not healthy and (len(names) < 2 or (reference and reference.controls)):
        return rules
    if not reference:
        raise UsageError(f"{rules.name} has no reference, so it has no class to name as the healthy one")
    choices = [reference.controls.name] if reference.controls else names
    wanted = spelling_key(healthy or healthy_label(names) or "")
    chosen = next((name for name in choices if spelling_key(name) == wanted), None)
    if chosen is None and not healthy and rules.checked.knows_controls:
        return rules
    if chosen is None:
        problem = f"`{healthy}` is not" if healthy else "nothing shows which is"
        raise UsageError(
            f"{problem} the healthy class of {rules.name}", f"name {listed(choices, 'or')} with " + Option("healthy")
        )
    groups = tuple(replace(group, tone=s.Tone.NORMAL) if group.name == chosen else group for group in reference.groups)
    statements = (replace(item, groups=groups) if item is reference else item for item in rules.file.statements)
    return RuleSet.written(replace(rules.file, statements=tuple(statements)))


def corrected(parent: RuleSet, controls: Batch, *, borrow: bool = False) -> Adaptation:
    """The parent with its corrections, still under its own name. `borrow` also fits the norms that the tool lacks."""
    parent, lacking = narrowed(_with_its_norms(parent), controls, borrow=borrow)
    rules, offsets, unmeasured = parent, list[Offset](), list[str]()
    for stick, group in _read_by_cutoffs(parent):
        observed = _observed(rules, controls, offsets)
        if is_rating(trusted(stick.name, observed)):
            continue
        name = measured_name(stick.name, parent)
        if found := offset(stick, group, observed):
            offsets.append(replace(found, name=name))
            rules = with_correction(rules, found, f"Here it {in_words(offsets[-1], parent)}.")
        else:
            unmeasured.append(name)
    observed, norms = observe(rules, controls, rules.computed), {}
    for norm, written in _norms(rules):
        if fitted := adapted_norm(norm, written, observed):
            norms[written] = fitted[0]
            offsets.append(fitted[1])
        elif borrow or not (norm.subject.name in lacking or _is_optional(rules, norm.subject.name)):
            unmeasured.append(norm.subject.name)
    _check_enough(offsets, unmeasured, len(controls))
    statements = (
        norms.get(statement, statement) if isinstance(statement, s.Norm) else statement
        for statement in rules.file.statements
    )
    file = replace(rules.file, statements=tuple(statements))
    rules = RuleSet.written(reduce(on_local_scale, offsets[len(offsets) - len(norms) :], file))
    return Adaptation(without_norms(rules, lacking & set(unmeasured)), tuple(offsets), tuple(unmeasured))


def _with_its_norms(rules: RuleSet) -> RuleSet:
    """Imported norms can be corrected only in a copy. The imports become parents, so a withdrawal still reaches it."""
    if not any(file.all(s.Norm) for file in rules.file.imported):
        return rules
    file = rules.file.with_imports_inlined()
    parents = (s.Parent(one.file.header.name, one.file.header.version, one.sha256) for one in rules.checked.imports)
    return RuleSet.written(replace(file, header=replace(file.header, parents=(*file.header.parents, *parents))))


def _is_optional(rules: RuleSet, name: str) -> bool:
    return any(rules.plan.inputs[read].optional for read in _behind(rules, [name]) if read in rules.plan.inputs)


def adapt(parent: RuleSet, controls: Batch, site: Site, healthy: str | None = None) -> Adaptation:
    marked = with_controls(parent, healthy)
    done = corrected(marked, controls, borrow=True)
    file = done.rules.file
    # What could not be corrected still holds only for the parent's tool.
    tools = {**parent.plan.tools, **{name: tool for name, tool in site.tools.items() if name not in done.unmeasured}}
    inputs = [replace(declared, tool=tools.get(declared.name)) for declared in file.all(s.Input)]
    tried = {*done.unmeasured, *(measured_name(scale.name, parent) for scale, _ in _read_by_cutoffs(marked))}
    done = replace(done, unmeasured=(*done.unmeasured, *_without_reference(parent, tried)))
    header = _header(parent, done, site)
    header, inputs = (header, list(file.all(s.Input))) if choice_in(parent.plan.tools) else with_tools(header, inputs)
    declared, lead = (
        {declared.name: declared for declared in inputs},
        _NOT_HERE.format(f"{parent.name} {parent.version}"),
    )

    def statement(item: s.Statement) -> s.Statement:
        if isinstance(item, s.Validation) and not item.method.startswith(_NOT_HERE[:20]):
            return replace(item, method=lead + item.method)
        return declared[item.name] if isinstance(item, s.Input) else item

    rules = RuleSet.written(replace(file, header=header, statements=tuple(map(statement, file.statements))))
    return replace(done, rules=with_examples_answered(with_z_scores_kept(rules, parent)))


def in_words(found: Offset, rules: RuleSet) -> str:
    """An offset with its uncertainty, to follow the measurement's name."""
    unit = (rules.plan.inputs.get(found.name) or rules.plan.steps[found.name]).unit
    middle, low, high = (
        short_number(float(f"{math.exp(value) if found.relative else value:.3g}"))
        for value in (found.found, *found.interval)
    )
    size = f"{middle} times the rule set's" if found.relative else f"{with_unit(middle, unit)} from the rule set's"
    return f"runs at {size} (95 % interval {low} to {high}; {found.controls} controls)"


def _check_enough(offsets: list[Offset], unmeasured: list[str], controls: int) -> None:
    if unmeasured and not offsets:
        raise PlainruleError(
            f"too few controls: of the {controls} given, fewer than {FEWEST_CONTROLS} have a usable "
            f"{listed((f'`{name}`' for name in unmeasured[:8]), 'or')} (check their ages, and that sex is "
            "in words or given by " + Option("codes") + "); about 30 give a dependable result"
        )
    if not offsets:
        raise PlainruleError(
            "there is nothing to adapt: the rule set has no norm, likelihood ratio or reference that says how a "
            "measurement lies in healthy people"
        )


def _norms(rules: RuleSet) -> list[tuple[s.Norm, s.Norm]]:
    return [(rules.plan.norms[written.name], written) for written in rules.file.all(s.Norm)]


def _read_by_cutoffs(rules: RuleSet) -> list[tuple[ReferenceScale, s.Group]]:
    """The measurements that reach a conclusion by no norm. Head size is first, as the others allow for it."""
    reference = rules.file.reference or _published(rules)
    controls, plan = reference.controls, rules.plan
    read = {name for names in plan.reads.values() for name in names}
    ends = [name for name in plan.conclusions if name not in read and name not in plan.unnamed]
    direct, order = set(_behind(rules, ends)), [*plan.inputs, *plan.steps]
    sticks = [scale for scale in yardsticks(rules, reference) if scale.name in direct - plan.norms.keys()]
    sticks.sort(key=lambda scale: (not scale.name.startswith(_HEAD_SIZE), order.index(scale.name)))
    return [(stick, controls) for stick in sticks if controls and controls in stick.summaries]


def _published(rules: RuleSet) -> s.Reference:
    """A likelihood ratio's second density stands in for a reference."""
    summaries = (
        s.Summary(
            ratio.subject.name,
            "controls",
            tuple(well.mean.value + well.sd.value * SDS_IN_RANGE * z for z in (-0.5, 0, 0.5)),
        )
        for ratio in rules.checked.logic.likelihoods
        for well in ratio.densities[1:]
    )
    return s.Reference("", (s.Group("controls", 1, s.Tone.NORMAL),), tuple(summaries))


def _behind(rules: RuleSet, names: list[str]) -> Iterator[str]:
    """These names and all that they read, short of what a norm reads."""
    seen = set(names)
    while names:
        yield (name := names.pop())
        if name in rules.plan.steps and name not in rules.plan.norms:
            new = rules.plan.reads[name] - seen
            seen |= new
            names += new


def _observed(rules: RuleSet, controls: Batch, offsets: list[Offset]) -> Observed:
    """Tools differ in head size too. Allowing for a size that is itself offset would bend every other correction."""
    observed, reference = observe(rules, controls, rules.computed), rules.file.reference
    if _HEAD_SIZE not in observed.usable or not (reference and reference.controls):
        return observed
    size = next((offset for offset in offsets if offset.name == _HEAD_SIZE), None)
    for summary in () if size else reference.summaries:
        if (summary.name, summary.group) == (_HEAD_SIZE, reference.controls.name):
            size = offset(
                ReferenceScale(_HEAD_SIZE, reference, {reference.controls: summary}), reference.controls, observed
            )
    factor = math.exp(-size.found) if size and size.relative else 1.0
    return replace(observed, usable={**observed.usable, _HEAD_SIZE: observed.usable[_HEAD_SIZE] * factor})


def _header(parent: RuleSet, done: Adaptation, site: Site) -> s.Header:
    header = done.rules.file.header
    tools = listed(sorted({str(tool) for tool in site.tools.values() if tool})) or "an unstated tool"
    cautions = [caution for caution in header.cautions if not caution.startswith(("Adapted to ", "Not corrected "))]
    cautions.append(
        f"Adapted to {site.name} on {done.controls} healthy controls, which leaves each correction uncertain by up to "
        f"{done.doubt_sds:.1f} SD. Its accuracy has not been measured there."
    )
    if done.unmeasured:
        cautions.append(f"Not corrected for this site: {listed(map(parent.labels.mention, done.unmeasured))}.")
    origin = {key: text for key, text in header.origin if key in ("target", "positive")}
    origin |= {"method": "adapt", "site": site.name, "controls": str(done.controls), "tool": tools}
    return replace(
        header,
        name=f"{header.name}-{site.slug}",
        version="1.0.0",
        cautions=tuple(cautions),
        origin=(*origin.items(), ("software", f"plainrule {version('plainrule')}")),
        parents=(s.Parent(parent.name, parent.version, parent.sha256), *header.parents),
        note=None,
    )


def _without_reference(rules: RuleSet, tried: set[str]) -> list[str]:
    """What a rule compares with a cutoff, and no correction could reach."""
    plan = rules.plan
    tests = s.walk(*(term for block in rules.file.all(s.Block) for term in s.terms_of(plan.steps[block.name])))
    tested = dict.fromkeys(name_of(test.left) for test in tests if isinstance(test, s.Comparison))
    behind = {name: set(_behind(rules, [name])) for name in tested}
    normed = {norm.subject.name for norm in plan.norms.values()}

    def is_exempt(name: str) -> bool:
        """A fixed cutoff beside a norm is meant to hold for every tool, and so is one on a fact of the scan."""
        return bool(choice_in(plan.tools)) and (name in normed or _is_optional(rules, name))

    return [
        name
        for name, sources in behind.items()
        if sources & plan.tools.keys() and not sources & (tried | plan.norms.keys()) and not is_exempt(name)
    ]
