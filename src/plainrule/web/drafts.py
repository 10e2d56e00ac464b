"""What was typed towards a new report, so that Back and the other tabs of its form still hold it.

It is kept here and not in the browser, which would write it to disk. An address holds only a random key to it.
"""

from dataclasses import dataclass, field

from flask import current_app, request
from werkzeug.datastructures import MultiDict

from plainrule.web.memory import RecentItems

DRAFT = "draft"
EDIT = "edit"
"""The name of the buttons that change the form itself, and send nothing on."""

_MOST_DRAFTS = 50


@dataclass(slots=True)
class Draft:
    tabs: dict[str, MultiDict[str, str]] = field(default_factory=dict)
    """The fields of each, the one that was typed in last coming last."""
    led_to: str = ""
    """The address of what was made from it."""


def current_draft() -> Draft:
    """That of the request's address. Without a key it is empty, and is not kept."""
    drafts: RecentItems[Draft] = current_app.extensions.setdefault("drafts", RecentItems(_MOST_DRAFTS))
    draft = drafts.get(key := request.args.get(DRAFT, "")) or Draft()
    if key:
        drafts.put(draft, key)
    return draft


def keep_draft(tab: str) -> None:
    draft, fields = current_draft(), MultiDict(request.form)
    fields.poplist(EDIT)
    draft.tabs = {name: others for name, others in draft.tabs.items() if name != tab} | {tab: fields}


def entered() -> MultiDict[str, str]:
    """The fields as they were sent, or else as the draft has them."""
    if request.method == "POST":
        return request.form
    return MultiDict({key: texts for fields in current_draft().tabs.values() for key, texts in fields.lists()})
