"""What a research job gives, such as a model card, and writing it in the formats asked for."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from plainrule.clock import now
from plainrule.display import Displayed
from plainrule.engine import RuleSet
from plainrule.errors import Option, UsageError
from plainrule.models.validation.results import ModelFindings
from plainrule.reports.render import rendered
from plainrule.reports.render.document import Document
from plainrule.words import listed
from plainrule.workflows.inputs.reading import Inputs
from plainrule.writer import Content, refuse_to_overwrite, write_together

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".html", ".pdf", ".json")
CARD_FORMATS = ("html", "pdf", "json")
TABLES = (".csv", ".tsv")
NO_PREDICTIONS = "there are no held-out predictions without validation"


@dataclass(frozen=True, slots=True, repr=False)
class Analysis:
    """A result in each of its forms."""

    record: Mapping[str, object]
    summary: Sequence[str]
    document: Callable[[datetime], Document]
    card: "ModelCard | None" = None
    """The rule set that was learned on the way, if one was."""

    def to_json(self) -> str:
        return json.dumps(self.record, allow_nan=False)

    def __repr__(self) -> str:
        return "\n".join(self.summary)

    def save(self, *paths: str | Path) -> None:
        """Write it to paths that end in .html, .pdf or .json."""
        check_outputs(files := list(map(Path, paths)), ())
        write_together(self.rendered(files))

    def rendered(self, paths: Sequence[Path]) -> dict[Path, str | bytes]:
        document = cache(lambda: self.document(now()))
        return {
            path: self.to_json() + "\n" if path.suffix.lower() == ".json" else rendered(document(), path.suffix)
            for path in paths
        }


def check_outputs(
    paths: Sequence[Path], inputs: Inputs, suffixes: Sequence[str] = SUFFIXES, force: bool = False
) -> None:
    """Before the work starts, so that none of it is lost."""
    for path in paths:
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise UsageError(f"-o {path}: name a file that ends in {listed(suffixes, 'or')}")
        refuse_to_overwrite(path, *inputs, force=force)


@dataclass(frozen=True, slots=True, repr=False)
class ModelCard(Displayed):
    """A rule set, with what was found in learning or validating it."""

    rules: RuleSet
    findings: ModelFindings
    parent: RuleSet | None = None
    predictions: "pd.DataFrame | None" = None
    """What each case was given when it was held out. It is patient data, and no part of the card."""

    def __repr__(self) -> str:
        """What the command prints."""
        from plainrule.reports.cards.summary import summary

        review = self.findings.review
        notes = (f"note: {text}" for text in (*review.notes, *review.cautions))
        return "\n".join([*summary(self.rules, self.findings), *notes])

    def save(self, *paths: str | Path, force: bool = False) -> None:
        """Write the rule file to a path that ends in .rules, and the card to one in .html, .pdf or .json.

        The predictions go to a path in .csv or .tsv, which only its owner can read.
        `force` replaces a rule file that was edited, or written elsewhere.
        """
        files = list(map(Path, paths))
        for path in files:
            if path.suffix.lower() not in (".rules", *SUFFIXES, *TABLES):
                raise UsageError(
                    "the name ends in .rules for the rule file, in .html, .pdf or .json for the card, or in .csv or "
                    ".tsv for the predictions",
                    place=path,
                )
        rules = [path for path in files if path.suffix.lower() == ".rules"]
        self.write(rules, [path for path in files if path not in rules], force=force)

    def write(self, rules: Sequence[Path], others: Sequence[Path], *, force: bool = False) -> None:
        """The rule file under any names, with the cards and predictions that go by their suffixes. All or none."""
        cards = [path for path in others if path.suffix.lower() in SUFFIXES]
        contents = dict.fromkeys(rules, self.rules.text) | self.outcome.rendered(cards)
        tables = self._tables([path for path in others if path not in cards])
        write_together({**contents, **tables}, shareable=contents, force=force)

    def _tables(self, paths: Sequence[Path]) -> dict[Path, Content]:
        from plainrule.workflows.spreadsheet import separator_for, table_content

        if not paths:
            return {}
        if self.predictions is None:
            raise UsageError(NO_PREDICTIONS)
        columns = {
            str(name): cells.to_numpy() if cells.dtype.kind in "fiu" else cells.astype(str).to_numpy(object)
            for name, cells in self.predictions.items()
        }
        return {path: table_content({**columns}, separator_for(path)) for path in paths}

    def to_json(self) -> str:
        return self.outcome.to_json()

    def rendered(self, paths: Mapping[str, Path]) -> dict[Path, str | bytes]:
        """The content for each path, which `paths` gives by format."""
        return self.outcome.rendered(list(paths.values()))

    @property
    def outcome(self) -> Analysis:
        def document(created: datetime) -> Document:
            from plainrule.reports.cards.model import model_card

            return model_card(self.rules, self.findings, self.parent, created)

        from plainrule.reports.cards.checklist import checklist

        items = {"checklist": list(map(asdict, checklist(self.rules, self.findings)))}
        return Analysis(identity_of(self.rules) | asdict(self.findings) | items, (), document)


def identity_of(rules: RuleSet) -> dict[str, object]:
    """How every card begins in JSON."""
    header = rules.file.header
    return {
        "ruleset": {"name": header.name, "version": header.version, "sha256": rules.sha256},
        "origin": dict(header.origin),
        "parents": [asdict(parent) for parent in header.parents],
        "note": header.note,
        "cautions": header.cautions,
        "limits": header.limits,
    }


def predictions_path(path: Path | None, inputs: Sequence[str | Path]) -> list[Path]:
    """The file for the predictions, if one is wanted. Raises if anything given would be lost."""
    if path is None:
        return []
    if path.suffix.lower() not in TABLES or path.is_dir():
        raise UsageError(f"{path}: name a file that ends in {listed(TABLES, 'or')}", place=Option("predictions"))
    refuse_to_overwrite(path, *inputs)
    return [path]
