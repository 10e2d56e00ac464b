"""Where a network looked, and the card that sets rules on those regions beside the networks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from plainrule.engine import RuleSet
from plainrule.models.pinet.results import Circumstances, Ranked, Rival, Trial
from plainrule.models.validation.results import Findings
from plainrule.reports import document as d
from plainrule.reports.card import model_card
from plainrule.reports.card.summary import decimal, with_interval
from plainrule.reports.regions.charts import FAINTEST
from plainrule.reports.regions.trials import INSTRUMENT, facts_of, score_tables
from plainrule.reports.research.parts import cautions, method_section

_FURTHER = 8  # Regions shown beyond the chosen ones.


def explanation(
    ranking: Sequence[Ranked], picture: bytes, about: Circumstances, warnings: Sequence[str], created: datetime
) -> d.Document:
    sections = [
        d.Section("", [facts_of(about), *cautions(warnings)]),
        d.Section("The map", [_overlay(picture)]),
        d.Section("Regions by weight", list(_ranking(ranking))),
        method_section(about.notes),
    ]
    return d.Document("Where the network looked", created, sections, footer=INSTRUMENT)


def joint_card(
    rules: RuleSet,
    findings: Findings,
    ours: Trial,
    rivals: Sequence[Rival],
    ranking: Sequence[Ranked],
    picture: bytes,
    created: datetime,
) -> d.Document:
    card = model_card(rules, findings, None, created)
    note = (
        "In each fold the networks were trained, the regions chosen and the rules learned without the people on whom "
        "all three are scored. Small figures are 95% intervals."
    )
    tables = score_tables([ours, *(own.trial for own in rivals)], "In cross-validation")
    beside = d.Section("Beside the networks", [*tables, d.Bullets(list(leads(rivals))), d.Paragraph(note, small=True)])
    regions = d.Section("The regions that PINet chose", [_overlay(picture), *_ranking(ranking)])
    opening, *middle, closing = card.sections
    return replace(card, sections=[opening, beside, *middle, regions, closing])


def leads(rivals: Sequence[Rival]) -> Iterator[str]:
    for own in rivals:
        if lead := own.lead:
            verb = "beat" if lead.low > 0 else "fall short of" if lead.high < 0 else "do not clearly differ from"
            name = own.trial.name.replace("Plain", "the plain")
            yield f"The rules {verb} {name}: their lead in AUC is {with_interval(decimal(lead))}."


def _overlay(picture: bytes) -> d.Figure:
    caption = (
        f"What the network tells patients by, coloured from {FAINTEST:.0%} of its peak, over a mean of "
        "up to ten scans. Each row cuts through the peak of one of the heaviest regions, which is outlined. The map "
        "is coarser than a small region, so a region's neighbours share its weight."
    )
    return d.Figure(picture, "The network's map in three planes", caption)


def _ranking(ranking: Sequence[Ranked]) -> Iterator[d.Block]:
    shown = ranking[: sum(own.chosen for own in ranking) + _FURTHER]
    folded = shown[0].share_of_folds is not None
    titles = ["Weight", "Chosen", *["Folds that chose it"] * folded]
    rows = [
        d.Row(
            [
                f"{rank}. {own.region}",
                f"{own.weight:.2f}",
                "yes" if own.chosen else "no",
                *([f"{own.share_of_folds:.0%}"] if folded else []),
            ],
            "plain" if own.chosen else "muted",
        )
        for rank, own in enumerate(shown, 1)
    ]
    yield d.Table([d.Column("Region", width=2), *(d.Column(title, "right") for title in titles)], rows)
    if len(ranking) > len(shown):
        yield d.Paragraph(f"regions.csv has all {len(ranking)}.", small=True)
