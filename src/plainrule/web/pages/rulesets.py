"""Reading the rule sets on this machine, and installing a release or a withdrawal notice."""

from collections.abc import Sequence

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from plainrule.audit.provenance import Origin, Standing
from plainrule.engine import RuleSet
from plainrule.rules import syntax as s
from plainrule.web.fields import Field, input_fields
from plainrule.web.forms import FieldGroup, Form
from plainrule.web.state import installed
from plainrule.workflows.governance import releases
from plainrule.workflows.governance.rulefiles import history
from plainrule.workflows.images.finding import takes_heads
from plainrule.workflows.rulesets import available

routes = Blueprint("rulesets", __name__, url_prefix="/rules")


def offered() -> list[tuple[RuleSet, Standing]]:
    """The newest version of each that is in force, and the newest of all if that is withdrawn."""
    found = available()
    newest = {rules.name: (rules, standing) for rules, standing in found}
    usable = {rules.name: (rules, standing) for rules, standing in found if not standing.withdrawn}
    return _in_order(list(dict([*usable.values(), *newest.values()]).items()))


def _in_order(rulesets: list[tuple[RuleSet, Standing]]) -> list[tuple[RuleSet, Standing]]:
    """The clinic's own, then those that take a scan, and last those that conclude nothing or are withdrawn."""

    def rank(rules: RuleSet, standing: Standing) -> tuple[object, ...]:
        is_built_in = standing.origin is Origin.BUILT_IN
        return bool(standing.withdrawn), is_built_in, not takes_heads(rules), not rules.decisions, rules.name

    return sorted(rulesets, key=lambda pair: rank(*pair))


@routes.app_template_filter()
def validations(rules: RuleSet) -> Sequence[s.Validation]:
    return rules.file.all(s.Validation)


@routes.route("", methods=["GET", "POST"])
def shelf() -> ResponseReturnValue:
    hint = "It is taken only if it is signed by people whom this computer trusts"
    form = Form(FieldGroup("", [Field("release", "Release or withdrawal notice", "file", hint=hint, required=True)]))
    with form.blaming("release"):
        if form.is_ready:
            done = releases.install(form.uploads("release")[0].content)
            if not done.is_notice:
                return redirect(url_for(".one", label=done.edition.label, installed=1), 303)
            return redirect(url_for("recalling.patients", label=done.edition.sha256), 303)
    return render_template("shelf.html", rulesets=_in_order(available()[::-1]), form=form), form.status


@routes.get("/<label>")
def one(label: str) -> str:
    rules, standing = installed(label)
    return render_template(
        "ruleset.html",
        rules=rules,
        standing=standing,
        levels=[rules, *rules.lists.values()],
        input_fields=input_fields,
        takes_heads=takes_heads(rules),
        sources=rules.file.all(s.Source),
        versions=history(rules.name)[::-1],
    )
