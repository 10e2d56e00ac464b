"""What a rule set must pass to be released."""

from collections.abc import Sequence

from plainrule.audit.releases.lineage import Edition, ordinal
from plainrule.audit.results import Difference, Verdict
from plainrule.engine import RuleSet
from plainrule.errors import PlainruleError

_MOST_SHOWN = 10


def refuse_unsound(rules: RuleSet, seconds: float) -> None:
    from plainrule.audit.analysis import review

    header, checked = rules.file.header, review(rules, seconds)
    obstacles = [
        f"it has no `{line}` line" for line, text in (("title", header.title), ("use", header.use)) if not text
    ]
    obstacles += [] if checked.examples else ["it has no examples"]
    obstacles += [remark.problem.message for remark in checked.obstacles]
    if obstacles:
        more = [f"and {len(obstacles) - _MOST_SHOWN} more"] if len(obstacles) > _MOST_SHOWN else []
        lines = [f"{Edition.of(rules).label} is not ready for release:", *obstacles[:_MOST_SHOWN], *more]
        raise PlainruleError("\n  ".join([*lines, "help: `plainrule check --strict` shows where"]))


def refuse_second_content(rules: RuleSet, final: Sequence[Edition]) -> None:
    for edition in final:
        if ordinal(edition.version) == ordinal(rules.version) and not edition.holds(rules):
            raise PlainruleError(
                f"{edition.label} already exists with other content ({edition.sha256[:12]}, not {rules.sha256[:12]}); "
                "a change needs a new version number"
            )


def judge_version(
    rules: RuleSet, known: Sequence[Edition], proposed: Sequence[Edition], seconds: float
) -> Difference | None:
    """The difference from the last release below this version, if there is one and the number fits it.

    An author's machine may never see the approval, so what was `proposed` there counts as released.
    """
    from plainrule.audit.diff import compare

    version = ordinal(rules.version)
    earlier = [edition for edition in (*known, *proposed) if ordinal(edition.version) < version]
    if not earlier:
        if known and all(ordinal(edition.version) > version for edition in known):
            raise PlainruleError(f"version {rules.version} is lower than that of {known[0].label}; raise it")
        return None
    last = max(earlier, key=lambda edition: ordinal(edition.version))
    difference = compare(last.rules, rules, seconds)
    if _is_patch(rules, last) and not difference.equivalent:
        raise _not_a_patch(rules, last, difference.verdict)
    if difference.stale_texts:
        lines = [
            f"{Edition.of(rules).label} would print a cutoff of {last.label}:",
            *difference.stale_texts[:_MOST_SHOWN],
        ]
        raise PlainruleError("\n  ".join([*lines, "help: correct or reword each `say` line"]))
    return difference


def refuse_changed_patch(rules: RuleSet, installed: Sequence[Edition]) -> None:
    """The signers may not have had the version that is installed here. A proof that runs out of time bars nothing."""
    patched = [edition for edition in installed if _is_patch(rules, edition)]
    if patched:
        from plainrule.audit.diff import compare

        if compare(patched[-1].rules, rules).verdict is Verdict.DIFFERENT:
            raise _not_a_patch(rules, patched[-1], Verdict.DIFFERENT)


def _is_patch(rules: RuleSet, of: Edition) -> bool:
    new, old = ordinal(rules.version), ordinal(of.version)
    return new[:2] == old[:2] and new > old


def _not_a_patch(rules: RuleSet, last: Edition, verdict: Verdict) -> PlainruleError:
    major, minor, _ = ordinal(last.version)
    behaves = "does not behave" if verdict is Verdict.DIFFERENT else "could not be proved to behave"
    return PlainruleError(
        f"{Edition.of(rules).label} {behaves} as {last.label} does, and changed behaviour is never a patch; "
        f"it needs the version {major}.{minor + 1}.0 or higher"
    )
