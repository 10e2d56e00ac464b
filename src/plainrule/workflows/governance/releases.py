"""Making keys, releases and withdrawal notices, and taking them in at a clinic."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from plainrule.audit.provenance import Standing
from plainrule.audit.releases import install as gate
from plainrule.audit.releases import install as installing
from plainrule.audit.releases.lineage import Edition
from plainrule.audit.releases.signed import (
    LockedKey,
    PublicKey,
    Release,
    Signed,
    Signer,
    Withdrawal,
    one_line,
    read_limited,
)
from plainrule.audit.results import SECONDS, Difference
from plainrule.clock import now
from plainrule.engine import RuleSet
from plainrule.errors import Command, Option, PlainruleError, UsageError
from plainrule.files import decode
from plainrule.workflows.rulesets import in_force, installed_rules, load, logged_editions
from plainrule.writer import refuse_to_overwrite, rewrite, write_together, write_whole


@dataclass(frozen=True, slots=True)
class Proposal:
    """A release that has passed the gate on this machine, and waits for one more signature."""

    signed: Signed
    rules: RuleSet
    review_by: str
    difference: Difference | None
    """From the last release, if there is one."""


@dataclass(frozen=True, slots=True)
class Installed:
    edition: Edition
    standing: Standing
    is_notice: bool


def keygen(name: str, path: Path, passphrase: Callable[[], str]) -> PublicKey:
    """Write the private key to `path`, and the public one beside it as `.pub`."""
    if path.suffix.lower() == ".pub" or path.is_dir():
        raise UsageError("name a file for the private key, such as mine.key", place=path)
    for taken in filter(Path.exists, (path, path.with_suffix(".pub"))):
        raise PlainruleError(f"{taken} exists, and a lost key cannot be made again", "name another file")
    refuse_to_overwrite(path)
    signer = Signer.generate(name)
    locked = signer.locked(passphrase())
    public = path.with_suffix(".pub")
    write_together({path: locked.encoded(), public: signer.public.encoded()}, shareable=[public])
    return signer.public


def unlock(path: Path, passphrase: Callable[[], str]) -> Signer:
    return LockedKey.decoded(read_limited(path), str(path), "a private key").unlock(passphrase(), str(path))


def public_key(file: Path | bytes) -> PublicKey:
    """The name and key in a `.pub` file, given its path or its bytes. It is not trusted by this."""
    place, data = ("the file", file) if isinstance(file, bytes) else (str(file), read_limited(file))
    return PublicKey.decoded(decode(data, Path(place)).encode(), place, "a public key (.pub)")


def trust(file: Path | bytes) -> PublicKey:
    public = public_key(file)
    with installed_rules(write=True) as shelf:
        shelf.trust(public.key, public.name)
    return public


def trusted() -> dict[str, str]:
    """The holder of each key."""
    with installed_rules() as shelf:
        return shelf.keys()


def distrust(who: str) -> str:
    """Remove a key, given itself or its holder's name, and return that name. What it signed stays installed."""
    with installed_rules(write=True) as shelf:
        found = [(key, name) for key, name in shelf.keys().items() if who in (key, name)]
        if len(found) != 1:
            raise PlainruleError(f"`{who}` is not exactly one trusted key", Command("trust") + " lists them")
        shelf.distrust(found[0][0])
    return found[0][1]


def propose(
    rules: str | Path | RuleSet, review_by: date, previous: str | Path | RuleSet | None = None, seconds: float = SECONDS
) -> Proposal:
    """The author's step. `previous` is the last release, where this machine has neither signed nor installed it."""
    loaded = load(rules)
    difference = _judge(loaded, review_by.isoformat(), _released(previous) if previous else None, seconds)
    content = Release(
        text=loaded.text, review_by=review_by.isoformat(), previous=difference.old.text if difference else None
    )
    return Proposal(Signed(content=content), loaded, content.review_by, difference)


def consider(path: Path, seconds: float = SECONDS) -> Proposal:
    """The approver's step, which takes nothing on the author's word."""
    signed = Signed.read(path)
    if not isinstance(signed.content, Release) or len(signed.signatures) > 1:
        raise PlainruleError("needs no approval, and is ready for " + Command("install"), place=path)
    content, rules = signed.content, signed.edition.rules
    previous = RuleSet.parse(content.previous, "the previous release") if content.previous else None
    return Proposal(signed, rules, content.review_by, _judge(rules, content.review_by, previous, seconds))


def sign(proposal: Proposal, signer: Signer, output: Path) -> None:
    signatures = proposal.signed.signatures
    if signatures:
        installing.refuse_own_approval(signatures[0], signer.name, signer.public.key)
    with installed_rules(write=True) as shelf:
        shelf.add_signed(proposal.signed.edition, approved=bool(signatures))
        _write(proposal.signed.signed_by(signer, _today()), output)


def withdraw(rules: str | Path | RuleSet, reason: str, signer: Signer, output: Path | None = None) -> Path:
    """Write the notice, and say where. It takes effect wherever it is installed, this machine included."""
    loaded = _released(rules)
    notice = Signed(content=Withdrawal(text=loaded.text, reason=one_line(reason, "the reason")))
    output = output or Path(f"{loaded.name}-{loaded.version}.withdrawal")
    _write(notice.signed_by(signer, _today()), output)
    return output


def install(file: Path | bytes) -> Installed:
    """Take in a release or a withdrawal notice, given its path or its bytes. A refusal changes nothing."""
    place, data = ("the file", file) if isinstance(file, bytes) else (str(file), read_limited(file))
    signed = Signed.verified(data, place)
    with installed_rules(write=True) as shelf:
        edition = installing.install(signed, shelf, place)
        is_notice = isinstance(signed.content, Withdrawal)
        return Installed(edition, shelf.standing(edition.rules, logged_editions), is_notice)


def _released(rules: str | Path | RuleSet) -> RuleSet:
    """As `load`, but also a release file, or a NAME@VERSION that was signed here and never installed."""
    if isinstance(rules, RuleSet):
        return rules
    if Path(rules).suffix == ".release":
        return Signed.read(Path(rules)).edition.rules
    name = str(rules).partition("@")[0]
    with installed_rules() as shelf:
        known = [*shelf.editions(name), *shelf.signed(name, approved=True), *shelf.signed(name, approved=False)]
    return next((edition.rules for edition in known if edition.label == rules), None) or load(rules)


def _judge(rules: RuleSet, review_by: str, previous: RuleSet | None, seconds: float) -> Difference | None:
    if review_by <= _today():
        raise PlainruleError(f"the review date, {review_by}, is not in the future")
    if previous and previous.name != rules.name:
        raise UsageError(f"the previous release is of {previous.name}, not of {rules.name}")
    in_force(rules)
    with installed_rules() as shelf:
        final = [*shelf.editions(rules.name), *shelf.signed(rules.name, approved=True)]
        proposed = shelf.signed(rules.name, approved=False)
        gate.refuse_second_imports(rules, shelf)
    final += [Edition.of(previous)] if previous else []
    gate.refuse_second_content(rules, final)
    gate.refuse_unsound(rules, seconds)
    return gate.judge_version(rules, final, proposed, seconds)


def refuse_to_lose(output: Path, kind: str) -> None:
    """A slip of the hand must not cost a key, a rule file or an approver's signature."""
    if not output.is_file():
        refuse_to_overwrite(output)
        return
    try:
        there = Signed.read(output)
    except PlainruleError:
        there = None
    if not there or there.content.kind != kind or len(there.signatures) > 1:
        raise UsageError(f"{output} exists, and would be lost", "name another file with " + Option("output"))


def _write(signed: Signed, output: Path) -> None:
    refuse_to_lose(output, signed.content.kind)
    if output.is_file():
        rewrite(output, signed.encoded())
    else:
        write_whole(output, signed.encoded(), shareable=True)


def _today() -> str:
    return now().date().isoformat()
