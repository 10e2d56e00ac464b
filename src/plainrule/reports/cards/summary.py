"""A card's figures in words, its lines for the terminal, and the parts that all cards share."""

from collections.abc import Iterable, Iterator, Sequence

from plainrule.engine import RuleSet
from plainrule.engine.wording import with_unit
from plainrule.models.validation.reporting import Spread
from plainrule.models.validation.results import (
    Assessment,
    Calibration,
    CohortSummary,
    Estimate,
    ModelFindings,
    Recalibration,
    Regression,
    Validation,
    verdicts,
)
from plainrule.models.validation.survival_results import RiskAssessment, RiskFigures
from plainrule.reports.cards.cohort import size_sentence
from plainrule.reports.render import document as d
from plainrule.rules import syntax as s
from plainrule.rules.phrases import number_text
from plainrule.words import listed

NOT_DEFINED = "–"
_SHOWN_REASONS = 3
_LOW_SHARE = 0.5
_MANY_UNDETERMINED = 0.1
_FEW_CASES = 30
_CLOSE = 0.85
_SIGNIFICANT = 0.05
_PROMISED_COVERAGE = 0.95
FOR_RESEARCH = "For research. Measured on one cohort, and not clinically validated."


def percent(share: Estimate | None) -> tuple[str, str]:
    """A share and its interval. Only all or none is ever printed as 100% or 0%."""
    if share is None:
        return NOT_DEFINED, ""
    return f"{_per_hundred(share.value)}%", f"{_per_hundred(share.low)} to {_per_hundred(share.high)}"


def decimal(figure: Estimate | None, decimals: int = 2) -> tuple[str, str]:
    if figure is None:
        return NOT_DEFINED, ""
    value, low, high = (
        f"{value:z.{decimals if abs(value) < 10 else 0}f}" for value in (figure.value, figure.low, figure.high)
    )
    if low == high and figure.low < figure.high and decimals < 4:
        # Rounding must not make an interval look like certainty.
        return decimal(figure, decimals + 1)
    return value.replace("-", "−"), f"{low} to {high}".replace("-", "−")


def amount(figure: Estimate | None, unit: str | None = None) -> tuple[str, str]:
    """A figure in the target's unit, to three digits."""
    if figure is None:
        return NOT_DEFINED, ""
    value, low, high = map(three_digits, (figure.value, figure.low, figure.high))
    return with_unit(value, unit), f"{low} to {high}"


def three_digits(value: float) -> str:
    return number_text(float(f"{value:.3g}") + 0.0).replace("-", "−")


def with_interval(figure: tuple[str, str]) -> str:
    return f"{figure[0]} ({figure[1]})" if figure[1] else figure[0]


def key_figures(assessment: Validation) -> dict[str, tuple[str, str]]:
    if isinstance(assessment, RiskAssessment):
        risk = f"Observed risk {assessment.horizons[0].phrase}"
        figures = {"C-index": decimal(assessment.figures.c_index), risk: percent(assessment.figures.observed)}
        return figures | {"Undetermined": percent(assessment.figures.undetermined)}
    if isinstance(assessment, Regression):
        errors = assessment.figures
        return {
            "Mean absolute error": amount(errors.mae, assessment.unit),
            "R²": decimal(errors.r2, 3),
            **({"Within the interval": percent(errors.coverage)} if errors.coverage else {}),
            "Undetermined": percent(errors.undetermined),
        }
    found = assessment.figures
    overall = {"Accuracy": percent(found.accuracy), "Undetermined": percent(found.undetermined)}
    if len(assessment.classes) > 2:
        return overall
    shares = {"Sensitivity": found.sensitivity, "Specificity": found.specificity}
    figures = {found.when_answered(label): percent(share) for label, share in shares.items()}
    return figures | {found.auc_label: decimal(found.auc)} | overall


def calibration_figures(found: Calibration | None) -> dict[str, tuple[str, str]]:
    if found is None:
        return {}
    return {
        "Calibration slope": decimal(found.slope),
        "Calibration intercept": decimal(found.intercept),
        "Observed to expected": decimal(found.observed_to_expected),
        "Brier score": decimal(found.brier, 3),
    }


def risk_figures(found: RiskFigures) -> dict[str, tuple[str, str]]:
    return {
        "Calibration slope": decimal(found.slope),
        "Observed to expected": decimal(found.observed_to_expected),
        "Brier score": decimal(found.brier, 3),
    }


def figure_rows(findings: ModelFindings) -> list[dict[str, tuple[str, str]]]:
    """The figures that head a card."""
    rows = [key_figures(findings.validation)] if findings.validation else []
    agreement = calibration_figures(findings.assessment.figures.calibration) if findings.assessment else {}
    agreement |= risk_figures(findings.survival.figures) if findings.survival else {}
    return [*rows, agreement] if agreement else rows


def doubts(findings: ModelFindings) -> Iterator[str]:
    """What a reader of the headline figures must also know."""
    if findings.validation:
        yield from weaknesses(findings.validation)
    if (size := findings.sample_size) and size.people < (size.needed if size.parameters else size.criteria[0].people):
        yield size_sentence(size)
    if opposite := [weight.label for weight in findings.weights if weight.opposite]:
        yield f"These count the other way than their column does alone: {'; '.join(opposite)}."


def weaknesses(assessment: Validation) -> Iterator[str]:
    """What the headline figures could hide."""
    if isinstance(assessment, Assessment):
        yield from _of_classes(assessment)
    else:
        if _MANY_UNDETERMINED <= (share := assessment.figures.undetermined).value < 1:
            yield f"{percent(share)[0]} of the cases got no answer, and the figures are for the rest."
        yield from _of_estimates(assessment) if isinstance(assessment, Regression) else _of_risks(assessment)
    answered = round(assessment.figures.cases * (1 - assessment.figures.undetermined.value))
    if 0 < answered < _FEW_CASES:
        yield f"The figures rest on only {answered} answered case{'s' if answered > 1 else ''}."


def _of_estimates(regression: Regression) -> Iterator[str]:
    found = regression.figures
    if found.coverage and found.coverage.high < _PROMISED_COVERAGE:
        yield f"The 95% prediction interval held only {percent(found.coverage)[0]} of the observed values."
    if found.outside_range and found.outside_range.value >= _MANY_UNDETERMINED:
        yield f"{percent(found.outside_range)[0]} of the answered cases lay outside the training range."


def _of_classes(assessment: Assessment) -> Iterator[str]:
    found = assessment.figures
    if _MANY_UNDETERMINED <= found.undetermined.value < 1:
        yield (
            f"{percent(found.undetermined)[0]} of the cases got no answer, and count as wrong in the accuracy. "
            f"Among the rest it is {percent(found.accuracy_when_answered)[0]}."
        )
    if found.calibration:
        yield from _miscalibration(found.calibration)
    yield from assessment.outdone
    for result in assessment.classes:
        if (share := result.figures.sensitivity) and share.value < _LOW_SHARE:
            yield f"It recognises only {percent(share)[0]} of the answered cases labelled {result.name}."


def _of_risks(assessment: RiskAssessment) -> Iterator[str]:
    for phrase, found in ((horizon.phrase, horizon.figures) for horizon in assessment.horizons):
        if level := _side(found.observed_to_expected):
            yield (
                f"Its risks {phrase} run too {'low' if level > 0 else 'high'}: {percent(found.observed)[0]} was "
                f"observed, where {found.expected:.0%} was expected."
            )
        if spread := _side(found.slope):
            fault, slope = "timid" if spread > 0 else "extreme", with_interval(decimal(found.slope))
            yield f"Its risks {phrase} are too {fault}: the calibration slope is {slope}."
    if assessment.proportionality and assessment.proportionality[0][1] < _SIGNIFICANT:
        yield "Its hazard ratios change with time, so go by the calibration at each horizon."


def _side(figure: Estimate | None) -> int:
    """Which side of 1 a figure is on, if that is both beyond chance and far enough to matter."""
    if figure is None or figure.low <= 1 <= figure.high or _CLOSE < figure.value < 1 / _CLOSE:
        return 0
    return 1 if figure.value > 1 else -1


def _miscalibration(found: Calibration) -> Iterator[str]:
    if level := _side(found.observed_to_expected):
        yield (
            f"Its probabilities run too {'low' if level > 0 else 'high'}: {found.observed:,} cases had the outcome, "
            f"where {found.expected:,.0f} were expected."
        )
    if spread := _side(found.slope):
        slope = with_interval(decimal(found.slope))
        yield f"Its probabilities are too {'timid' if spread > 0 else 'extreme'}: the calibration slope is {slope}."


def cohort_text(findings: ModelFindings) -> str:
    classes = listed(f"{count:,} {name}" for name, count in findings.review.classes)
    return f"{findings.review.cases:,} cases{classes and ': '}{classes}"


def summary(rules: RuleSet, findings: ModelFindings) -> Iterator[str]:
    read = s.names_in(*(term for step in rules.plan.steps.values() for term in s.terms_of(step)))
    inputs = listed(name for name in rules.plan.inputs if name in read)
    yield f"{rules.name} {rules.version} reads {inputs or 'no measurement'}"
    yield cohort_text(findings)
    if (assessment := findings.validation) is None:
        yield "Not validated."
        yield from doubts(findings)
        return
    yield f"{assessment.method} (95% intervals):"
    figures = {label: with_interval(text) for row in figure_rows(findings) for label, text in row.items()}
    if update := findings.recalibration:
        assert findings.assessment
        pairs = before_and_after(update, findings.assessment)
        figures = {label: f"{old:<22} -> {new}" for label, (old, new) in pairs.items()}
    if findings.survival and (before := findings.survival.before):
        was = {label: with_interval(old) for label, old in risk_figures(before.figures).items()}
        figures |= {label: f"{old:<22} -> {figures[label]}" for label, old in was.items()}
    for label, text in figures.items():
        yield f"  {label:<{max(map(len, figures))}}  {text}"
        if label == "Undetermined":
            yield from (f"    {count:,}: {reason}" for reason, count in assessment.reasons[:_SHOWN_REASONS])
    yield from map(spread_sentence, findings.repeats[:1])
    yield from update_sentences(update) if update else ()
    yield from filter(None, [findings.survival and findings.survival.update])
    yield from verdicts(assessment.baselines)
    yield from doubts(findings)


def spread_figures(spread: Spread) -> list[str]:
    """The first repeat, the mean, the lowest and the highest."""
    values = (spread.values[0], spread.mean, min(spread.values), max(spread.values))
    return [
        f"{value:z.3f}".replace("-", "−") if 0.01 < abs(spread.mean) < 10 else three_digits(value) for value in values
    ]


def spread_sentence(spread: Spread) -> str:
    _, mean, low, high = spread_figures(spread)
    return f"{spread.measure} over {len(spread.values)} repeats of the cross-validation: {low} to {high}, mean {mean}."


def before_and_after(update: Recalibration, after: Assessment) -> dict[str, tuple[str, str]]:
    sides = [
        (calibration_figures(side.figures.calibration) | key_figures(side)).items() for side in (update.before, after)
    ]
    return {label: (with_interval(old), with_interval(new)) for (_, old), (label, new) in zip(*sides, strict=True)}


def update_sentences(update: Recalibration) -> list[str]:
    intercept = with_interval(decimal(update.intercept))
    fitted = (
        f"New log odds = {intercept} + {with_interval(decimal(update.slope))} × the parent's."
        if update.slope
        else f"New log odds = {intercept} + the parent's. {update.slope_kept}"
    )
    changed = f"{update.changed_answers:,}" if update.changed_answers else "none"
    return [fitted, f"{update.cutoff} The answer changes for {changed} of these {update.before.figures.cases:,} cases."]


def _per_hundred(share: float) -> str:
    tries = (f"{100 * share:.{decimals}f}" for decimals in range(5))
    return next((text for text in tries if float(text) not in (0, 100)), f"{100 * share:.0f}")


def figure_cell(figure: Estimate) -> d.Cell:
    return d.Cell(*decimal(figure))


def cohort_line(review: CohortSummary) -> str:
    return f"{review.cases:,} cases: {listed(f'{count:,} {name}' for name, count in review.classes)}"


def cautions(sentences: Iterable[str]) -> Iterator[d.Notice]:
    if plain := [sentence.replace("`", "") for sentence in sentences]:
        yield d.Notice("Cautions", plain)


def method_section(sentences: Iterable[str]) -> d.Section:
    return d.Section("Data and method", [d.Bullets([sentence.replace("`", "") for sentence in sentences], small=True)])


def side_by_side(blocks: Sequence[d.Block], across: int) -> Iterator[d.Columns]:
    for start in range(0, len(blocks), across):
        panes = [d.Pane([block]) for block in blocks[start : start + across]]
        yield d.Columns([*panes, *[d.Pane([])] * (across - len(panes))])
