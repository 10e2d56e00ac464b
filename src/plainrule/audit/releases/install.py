"""What a clinic checks before it takes a signed file."""

from plainrule.audit.provenance import Origin, Standing
from plainrule.audit.releases.gate import refuse_changed_patch, refuse_second_content
from plainrule.audit.releases.lineage import Edition
from plainrule.audit.releases.shelf import Notice, Shelf
from plainrule.audit.releases.signed import Signature, Signed, Withdrawal
from plainrule.errors import PlainruleError


def install(signed: Signed, shelf: Shelf, place: str) -> Edition:
    """Signers go by the names under which this machine trusts their keys, whatever the file calls them."""
    trusted = shelf.keys()
    for signature in signed.signatures:
        if signature.key not in trusted:
            raise PlainruleError(
                f"{place}: is signed with a key that is not trusted here, which calls itself {signature.name} "
                f"({signature.key}); confirm that key with its holder, then run `plainrule trust FILE.pub`"
            )
    signatures = [one.model_copy(update={"name": trusted[one.key]}) for one in signed.signatures]
    edition, last = signed.edition, signatures[-1]
    if isinstance(signed.content, Withdrawal):
        shelf.add_notice(Notice(edition, last.name, last.day, signed.content.reason), signed.encoded())
        return edition
    if len(signatures) < 2:
        raise PlainruleError(f"{place}: has no approver's signature yet; that is `plainrule release --approve`")
    refuse_own_approval(signatures[0], last.name, last.key)
    known = shelf.editions(edition.name)
    refuse_second_content(edition.rules, known)
    refuse_changed_patch(edition.rules, known)
    standing = Standing(Origin.RELEASED, signatures[0].name, last.name, last.day, signed.content.review_by)
    shelf.add_release(edition, standing, signed.encoded())
    return edition


def refuse_own_approval(author: Signature, name: str, key: str) -> None:
    if key == author.key or name.casefold() == author.name.casefold():
        raise PlainruleError(f"{author.name} is the author of this release, so someone else must approve it")
