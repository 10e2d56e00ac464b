"""The items of TRIPOD+AI (Collins and others, BMJ 2024), with what a card answers and what its author must supply."""

from collections.abc import Iterator
from dataclasses import dataclass

from plainrule.engine import RuleSet
from plainrule.models.validation.results import ModelFindings
from plainrule.reports.render import document as d

_METHOD = "Data, method and limits"


@dataclass(frozen=True, slots=True)
class Item:
    item: str
    topic: str
    on_the_card: str
    for_the_author: str


def checklist(rules: RuleSet, findings: ModelFindings) -> list[Item]:
    """Without the items that are only for the other kind of study: development, or evaluation of a written model."""
    items = [*_setting(findings), *_analysis(findings), *_results(findings)]
    items += _development(rules, findings) if findings.is_development else _evaluation(rules, findings)
    return sorted(items, key=lambda item: _position(item.item))


def checklist_section(rules: RuleSet, findings: ModelFindings) -> d.Section:
    items = checklist(rules, findings)
    rows = [d.Row([item.item, item.topic, item.on_the_card or "–", item.for_the_author or "–"]) for item in items]
    titles = {"Item": 0.7, "Topic": 1.7, "On this card": 3.3, "You must still supply": 4.3}
    note = (
        f"For a study that {'develops' if findings.is_development else 'evaluates'} a model. The numbers are those of "
        "the statement (Collins and others, BMJ 2024, doi:10.1136/bmj-2023-078378) and the words are ours, so send a "
        "journal the official form."
    )
    table = d.Table([d.Column(title, width=width) for title, width in titles.items()], rows)
    return d.Section("TRIPOD+AI checklist", [d.Paragraph(note, small=True), table], starts_page=True)


def _position(item: str) -> tuple[int, str]:
    return int(item.split(",")[0].split("–")[0].rstrip("abcdefg")), item


def _setting(findings: ModelFindings) -> Iterator[Item]:
    kind = "Development, with internal validation" if findings.validation else "Development, not validated"
    kind = kind if findings.is_development else "Evaluation, with updating" if findings.is_update else "Evaluation"
    yield Item("1, 2", "Title, abstract", "", "Both, naming the kind of study, the population and the outcome")
    yield Item("3a–c", "Background", "", "The clinical need, existing models, intended users, known inequalities")
    yield Item("4", "Objectives", kind, "The question that the study asks")
    yield Item("5a, b", "Data", "", "Where the data come from, whom they represent, and their dates")
    yield Item("6a–c", "Participants", "", "Setting, centres, eligibility, and treatments received")
    yield Item("7", "Preparation", f"{_METHOD}: what was left out or read as missing", "All that was done before")
    yield Item("8a–c", "Outcome", "Its labels", "Its definition and timing, who judged it, and whether blind")
    yield Item("9b, c", "Predictors", "The model: names and units", "How, when and by whom each was measured")
    yield Item("17", "Ethics", "", "The approving body, and consent or its waiver")
    yield Item("18a–d", "Openness", "", "Funding, conflicts of interest, protocol and registration")
    yield Item("18e, f", "Sharing", "The software and its settings", "Whether the data and your commands can be had")
    yield Item("19", "Patients and public", "", "How they were involved, or that they were not")


def _analysis(findings: ModelFindings) -> Iterator[Item]:
    factors = {subgroup.factor for subgroup in findings.validation.subgroups} if findings.validation else set()
    size = "Sample size: judged after the fact" if findings.sample_size else ""
    yield Item("10", "Sample size", size, "How the size was decided beforehand")
    yield Item("11", "Missing data", "The cohort: gaps. Cases without an answer are counted", "Why values are missing")
    if "Site" in factors:
        yield Item("12d, 23b", "Clusters", "By subgroup: each site", "A pooled estimate of heterogeneity, if wanted")
    else:
        yield Item("12d, 23b", "Clusters", "", "Whether there were several centres, and how results differ by centre")
    yield Item("12e", "Measures", "Named beside each figure" if findings.validation else "", "Why these measures")
    by = " and ".join(sorted(factor.lower() for factor in factors - {"Site"}))
    yield Item("14", "Fairness", by and f"By subgroup: {by}", "Other groups that matter, and anything done for them")


def _results(findings: ModelFindings) -> Iterator[Item]:
    yield Item("20a", "Flow", "Cases used, and rows left out", "Those who never reached the table")
    yield Item("20b", "Characteristics", "The cohort", "Dates, treatments and characteristics that are not shown")
    yield Item("21", "Numbers analysed", "Cases, people and outcomes", "")
    if findings.validation:
        yield Item("23a", "Performance", "Performance, with 95% intervals", "")
    else:
        yield Item("23a", "Performance", "", "All of it: this model was not validated")
    yield Item("25", "Interpretation", "", "What the results mean, beside earlier studies")
    yield Item("26", "Limitations", "Cautions and limits", "Bias in design and labels, which no card can see")
    yield Item("27c", "Next steps", "", "What research should follow")


def _development(rules: RuleSet, findings: ModelFindings) -> Iterator[Item]:
    balanced = "balance yes" in dict(rules.file.header.origin).get("settings", "")
    checked = findings.validation is not None
    yield Item("9a", "Candidates", "Their number, and which were chosen", "Why these columns were offered")
    yield Item("12a", "Use of the data", "All rows for the model" + (", folds for its figures" if checked else ""), "")
    yield Item("12b", "Predictors' form", "The model", "")
    yield Item("12c", "Model building", f"{_METHOD}: method and settings", "Why this model, and every other you tried")
    imbalance = "Classes were weighted alike" if balanced else "No rebalancing"
    yield Item("13", "Class imbalance", imbalance, "Any sampling by outcome, which shifts every probability")
    yield Item("15", "Output", "The model, with any cutoff", "The clinical reason for a cutoff")
    yield Item("16", "Other cohorts", "None was used", "An evaluation elsewhere, with its own card")
    yield Item("22", "The full model", "The rule file, whose hash is on each page", "The file, and terms for its use")
    yield Item("27a", "Poor input", "The rule file says what a gap or an implausible value gives", "What to do then")
    yield Item("27b", "Users", "", "Who enters the values, and what they need to know")


def _evaluation(rules: RuleSet, findings: ModelFindings) -> Iterator[Item]:
    updated = "Recalibration: method, and figures before and after" if findings.is_update else "None"
    compared = "A check for drift against the file's reference" if rules.file.reference else ""
    yield Item("12f, 24", "Updating", updated, "")
    yield Item("12g", "Predictions", "By running the rule file whose hash is on each page", "")
    yield Item("13", "Class imbalance", "No rebalancing", "Any sampling by outcome, which distorts calibration")
    yield Item("16", "The two cohorts", "", "How setting, eligibility, outcome and predictors differ from development")
    yield Item("20c", "Comparison", compared, "This card's table of the cohort beside that of the development card")
