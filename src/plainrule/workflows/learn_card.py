"""Writes a model card in the formats asked for."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from plainrule.engine import RuleSet
from plainrule.models.validation.results import Findings
from plainrule.workflows.output import now

CARD_FORMATS = ("html", "pdf", "json")


@dataclass(frozen=True, slots=True)
class ModelCard:
    rules: RuleSet
    findings: Findings
    parent: RuleSet | None = None

    def to_json(self) -> str:
        header = self.rules.file.header
        identity = {"name": header.name, "version": header.version, "sha256": self.rules.sha256}
        parents = [asdict(parent) for parent in header.parents]
        record = {"ruleset": identity, "origin": dict(header.origin), "parents": parents, "note": header.note}
        return json.dumps(record | asdict(self.findings), allow_nan=False)

    def rendered(self, paths: Mapping[str, Path]) -> dict[Path, str | bytes]:
        """The content for each path, which `paths` gives by format."""
        contents: dict[Path, str | bytes] = {paths["json"]: self.to_json() + "\n"} if "json" in paths else {}
        if paths.keys() - {"json"}:
            from plainrule.reports.card import model_card

            document = model_card(self.rules, self.findings, self.parent, now())
            if "html" in paths:
                from plainrule.reports.html import render_html

                contents[paths["html"]] = render_html(document)
            if "pdf" in paths:
                from plainrule.reports.pdf import render_pdf

                contents[paths["pdf"]] = render_pdf(document)
        return contents
