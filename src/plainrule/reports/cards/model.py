"""Puts a model card together."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from plainrule.engine import RuleSet
from plainrule.engine.wording import spoken
from plainrule.models.validation.results import Contender, Feature, ModelFindings, ModelSketch
from plainrule.reports.cards.calibration import recalibration_section
from plainrule.reports.cards.checklist import checklist_section
from plainrule.reports.cards.cohort import cohort_section, sample_size_section
from plainrule.reports.cards.performance import accuracy_of_estimates, front, performance, repeats_section, verdict
from plainrule.reports.cards.summary import (
    NOT_DEFINED,
    cohort_text,
    doubts,
    figure_rows,
    update_sentences,
    with_interval,
)
from plainrule.reports.cards.survival import survival_sections
from plainrule.reports.cards.weights import weights_section
from plainrule.reports.render import document as d
from plainrule.rules import syntax as s
from plainrule.rules.phrases import condition_text, expression_text, leaf_text, number_text
from plainrule.words import listed

_MOST_RULES_SHOWN = 60
_MOST_BANDS_SHOWN = 10
_LINE_CHARACTERS = 100
_SHOWN_FEATURES = 20
_MOST_LINES_DRAWN = 48


def logic_table(rules: RuleSet) -> d.Table:
    lines = list(_lines(rules))
    rows = [d.Row(line) for line in lines[:_MOST_RULES_SHOWN]]
    if len(lines) > len(rows):
        rows.append(d.Row([f"{len(lines) - len(rows)} more are in the rule file", ""], "muted"))
    when, then = (
        max((min(len(line[side]), _LINE_CHARACTERS) for line in lines[:_MOST_RULES_SHOWN]), default=1)
        for side in (0, 1)
    )
    return d.Table([d.Column("When"), d.Column("Then", width=min(5, max(0.5, then / when)))], rows)


def _lines(rules: RuleSet) -> Iterator[tuple[str, str]]:
    """Each rule and formula of the file, with the labels that a report would use."""
    spell = rules.labels.leaf

    def named(item: s.Define | s.Table) -> str:
        return rules.labels.name(item.name) + (f" of each {spoken(item.each)}" if item.each else "")

    def when(condition: s.Condition | None, otherwise: str) -> str:
        return condition_text(condition, spell) if condition else otherwise

    for item in rules.file.in_scope:
        match item:
            case s.Require():
                yield (
                    when(item.when, ""),
                    f"the rules apply to the {spoken(item.each)}" if item.each else "the rules apply",
                )
            case s.Define(bands=s.Name() as total) if len(item.branches) > _MOST_BANDS_SHOWN:
                rows = (
                    f"{_band(branch.when, rules)}: {expression_text(branch.value, spell)}" for branch in item.branches
                )
                yield f"{named(item)}, by {spell(total)}", "; ".join(rows)
            case s.Define():
                for branch in item.branches:
                    formula = f"{named(item)} = {expression_text(branch.value, spell)}"
                    yield when(branch.when, "Otherwise" if len(item.branches) > 1 else "Always"), formula
            case s.Table():
                yield from (
                    (listed(row.categories), f"{named(item)} = {expression_text(row.value, spell)}")
                    for row in item.rows
                )
            case s.Likelihood():
                for density in item.densities:
                    yield (
                        f"Among cases labelled {density.group}",
                        f"{spell(item.subject)} has mean {spell(density.mean)}, SD {spell(density.sd)}",
                    )
            case s.Block():
                yield from (
                    (when(rule.when, "Otherwise" if rule.outcome else "Always"), _effect(rule, item, rules))
                    for rule in item.rules
                )


def _band(when: s.Condition | None, rules: RuleSet) -> str:
    spell = rules.labels.leaf
    if isinstance(when, s.Comparison):
        return f"{when.relation.removeprefix('is ')} {expression_text(when.right, spell)}"
    return condition_text(when, spell) if when else "otherwise"


def _effect(rule: s.Rule, block: s.Block, rules: RuleSet) -> str:
    title = rules.labels.name(block.name) + (f" of the {spoken(block.each)}" if block.each else "")
    if rule.adds:
        scores = sum(block.kind is s.Kind.SCORE for block in rules.file.all(s.Block))
        whose = f"{title}: " if scores > 1 or block.each else ""
        return f"{whose}add {_slope(rule.adds, rules) or expression_text(rule.adds, rules.labels.leaf)}"
    label = next((outcome.label for outcome in block.outcomes if outcome.name == rule.outcome), None)
    effect = label or rule.outcome or spoken(rule.name)
    advised = (_advice(advice, rules) for advice in rule.recommendations)
    return ". ".join([f"{title}: {effect}" if block.each or not rule.outcome else effect, *advised])


def _advice(advice: s.Recommendation, rules: RuleSet) -> str:
    times = " to ".join(dict.fromkeys(map(rules.labels.leaf, advice.within or ())))
    after = f" from the {rules.labels.mention(advice.after.name)}" if advice.after else ""
    return f"Recommend: {advice.text}" + (f" in {times}{after}" if times else "")


def _slope(points: s.Expression, rules: RuleSet) -> str | None:
    """A learned score's weight on a value that is held between two ends, in words."""
    spell = rules.labels.leaf
    match points:
        case s.Chain(s.Number() as weight, (("*", s.Chain(held, (("-", s.Number() as centre),))),)):
            change = f"1 above {spell(centre)}"
        case s.Chain(
            s.Number() as weight, (("*", s.Chain(held, (("-", s.Number() as centre),))), ("/", s.Number() as step))
        ):
            change = f"{spell(step)} above {spell(centre)}"
        case s.Chain(
            s.Number() as weight,
            (("*", s.Call("log", (s.Chain(held, (("/", s.Number() as centre),)),))), ("/", s.Call("log", (base,)))),
        ) if base == s.Number(2):
            change = f"doubling from {spell(centre)}"
        case _:
            return None
    match held:
        case s.Call("min", (s.Call("max", (s.Name() as name, s.Number() as low)), s.Number() as high)):
            return f"{spell(weight)} for each {change} in {spell(name)}, counting from {spell(low)} to {spell(high)}"
    return None


def model_card(rules: RuleSet, findings: ModelFindings, parent: RuleSet | None, created: datetime) -> d.Document:
    update, assessment = findings.recalibration, findings.assessment
    sections = [
        d.Section("", list(_opening(rules, findings))),
        *([recalibration_section(update, assessment)] if update and assessment else ()),
        *(performance(assessment) if assessment else ()),
        *(accuracy_of_estimates(findings.regression) if findings.regression else ()),
        *(survival_sections(findings.survival) if findings.survival else ()),
        *([repeats_section(findings.repeats)] if findings.repeats else ()),
        *([_choice(findings.contenders)] if findings.contenders else ()),
        *([front(findings.front)] if findings.front else ()),
        d.Section(
            "The model",
            [
                *_drawing(findings.sketch, len(findings.review.classes) == 2),
                logic_table(rules),
                *_no_intervals(findings),
            ],
        ),
        *(
            [weights_section(findings.weights, "Hazard" if "time" in dict(rules.file.header.origin) else "Odds")]
            if findings.weights
            else ()
        ),
        *([_revision(rules, parent)] if parent and not findings.is_update else ()),
        *([_features(findings.features)] if findings.features else ()),
        *([cohort_section(findings.cohort)] if findings.cohort else ()),
        *([sample_size_section(findings.sample_size)] if findings.sample_size else ()),
        d.Section("Data, method and limits", list(provenance(rules, findings.review.notes))),
        checklist_section(rules, findings),
    ]
    return card_document("Model card", rules, sections, created)


def rule_sheet(rules: RuleSet, withdrawal: str | None, created: datetime) -> d.Document:
    """What the rule file alone says: its logic in words, its stated figures, and its text."""
    header = rules.file.header
    cautions = [*filter(None, [withdrawal]), *header.cautions, *header.limits]
    opening: list[d.Block] = [d.Paragraph(header.use, lead="Use:")] if header.use else []
    opening += [d.Notice("Cautions and limits", _unquoted(cautions))] if cautions else []
    figures = list(_stated_figures(rules)) or [d.Paragraph("The file does not say how often it is right.")]
    sections = [
        d.Section("", opening),
        d.Section("The rules", [logic_table(rules)]),
        d.Section("Stated performance", figures),
        d.Section("The file", [d.Code(rules.text)]),
    ]
    return card_document("Rule set", rules, sections, created)


def card_document(title: str, rules: RuleSet, sections: Sequence[d.Section], created: datetime) -> d.Document:
    identity = f"{rules.name} {rules.version}"
    footer = f"{identity} · SHA-256 {rules.sha256}"
    return d.Document(title, created, sections, rules.file.header.title or identity, identity, footer)


def _opening(rules: RuleSet, findings: ModelFindings) -> Iterator[d.Block]:
    header, assessment = rules.file.header, findings.validation
    yield d.Facts(
        [
            d.Fact("Rule set", f"{rules.name} {rules.version}", strong=True, span=2),
            d.Fact("Cohort", cohort_text(findings), span=2),
            d.Fact("Measured with", str(header.tool or "Not stated")),
        ],
        columns=5,
    )
    yield verdict(assessment)
    rows = figure_rows(findings)
    for figures in rows:
        facts = [d.Fact(label, with_interval(figure), strong=figures is rows[0]) for label, figure in figures.items()]
        yield d.Facts(facts, len(figures))
    if findings.recalibration:
        yield d.Bullets(update_sentences(findings.recalibration))
    if cautions := [*doubts(findings), *findings.review.cautions, *header.cautions]:
        yield d.Notice("Cautions", _unquoted(cautions))


def _no_intervals(findings: ModelFindings) -> Iterator[d.Paragraph]:
    if findings.is_development and findings.features and not findings.weights:
        text = "Its cutoffs and constants have no intervals. Only an additive score's weights can be given any."
        yield d.Paragraph(text, small=True)


def _choice(contenders: Sequence[Contender]) -> d.Section:
    from plainrule.reports.charts.validation import size_chart

    measure = contenders[0].measure
    rows = [
        d.Row(
            [contender.family, f"{contender.size:.1f}", f"{contender.merit:.3f} ± {contender.standard_error:.3f}"],
            "strong" if contender.chosen else "plain",
        )
        for contender in contenders
    ]
    table = d.Table(
        [d.Column("Family"), d.Column("Mean size", "right"), d.Column(f"{measure} ± SE", "right", 1.3)], rows
    )
    note = (
        "The simplest family within one standard error of the best (the grey band) is chosen. These figures made that "
        "choice, so they are no validation: under Performance, the choice is made again inside each fold."
    )
    chart = d.Figure(size_chart(contenders), f"{measure} against size")
    return d.Section("Choice of family", [d.Columns([d.Pane([chart]), d.Pane([table, d.Paragraph(note, small=True)])])])


def _drawing(sketch: ModelSketch | None, binary: bool) -> Iterator[d.Block]:
    if sketch:
        from plainrule.reports.charts.validation import lines_in, tree_chart

        if lines_in(sketch) > _MOST_LINES_DRAWN:
            yield d.Paragraph(f"The tree has {lines_in(sketch)} nodes, too many to draw on a page.")
        else:
            caption = "Each leaf gives how many of its training cases had that label, which flatters it."
            yield d.Figure(tree_chart(sketch, binary), "The decision tree", caption)


def _revision(rules: RuleSet, parent: RuleSet) -> d.Section:
    def side(rules: RuleSet, other: RuleSet, role: str) -> d.Pane:
        only = listed(rules.labels.name(name) for name in rules.plan.inputs if name not in other.plan.inputs)
        blocks = [d.Heading(f"{role}: {rules.name} {rules.version}"), *_stated_figures(rules)]
        return d.Pane([*blocks, d.Paragraph(only or "nothing", lead="Only this one reads:"), logic_table(rules)])

    reason = d.Paragraph(rules.file.header.note or "No reason was given.", lead="Why it was revised:")
    return d.Section("Revision", [reason, d.Columns([side(parent, rules, "Parent"), side(rules, parent, "Revised")])])


def _stated_figures(rules: RuleSet) -> Iterator[d.Block]:
    for validation in rules.file.all(s.Validation):
        rows = [d.Row([one.label, _stated(one)]) for one in validation.figures]
        yield d.Table([d.Column(""), d.Column("", "right")], rows)
        yield d.Paragraph(f"{validation.method}.", small=True)


def _stated(figure: s.Figure) -> str:
    return with_interval((leaf_text(figure.value), " to ".join(map(number_text, figure.interval or ()))))


def _features(features: Sequence[Feature]) -> d.Section:
    sampled = any(feature.share_of_samples is not None for feature in features)
    titles = ["In the model", "Folds that used it", *(["Samples that selected it"] if sampled else [])]
    shown = max(_SHOWN_FEATURES, sum(feature.in_model for feature in features))
    rows = []
    for feature in features[:shown]:
        shares = [
            NOT_DEFINED if share is None else f"{share:.0%}"
            for share in (feature.share_of_folds, feature.share_of_samples)
        ]
        cells = [feature.label, "yes" if feature.in_model else "no", *shares[: 1 + sampled]]
        rows.append(d.Row(cells, "plain" if feature.in_model else "muted"))
    note = "A measurement that few folds used could as well have been another."
    if len(features) > shown:
        note += f" {len(features) - shown} more were chosen less often; the JSON card lists them."
    table = d.Table([d.Column("Measurement", width=2), *(d.Column(title, "right") for title in titles)], rows)
    return d.Section("How often each measurement was chosen", [table, d.Paragraph(note, small=True)])


def provenance(rules: RuleSet, notes: Sequence[str]) -> Iterator[d.Block]:
    header = rules.file.header
    if header.use:
        yield d.Paragraph(header.use, lead="Use:")
    if remarks := [*notes, *header.limits]:
        yield d.Bullets(_unquoted(remarks))
    if origin := [*header.origin, *([("note", header.note)] if header.note else [])]:
        yield d.Table(
            [d.Column("Origin"), d.Column("", width=6)],
            [d.Row([spoken(key).capitalize(), value]) for key, value in origin],
        )


def _unquoted(sentences: Sequence[str]) -> list[str]:
    return [sentence.replace("`", "") for sentence in sentences]
