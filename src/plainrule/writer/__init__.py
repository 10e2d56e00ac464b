"""The one writer of files: whole or not at all, private unless shareable, and never over what cannot be made again."""

from plainrule.writer.guards import (
    FileKind,
    ProtectedError,
    is_same,
    kind_in,
    note_input,
    protecting_inputs,
    refuse_to_overwrite,
)
from plainrule.writer.writing import (
    Content,
    discard_key,
    discard_received,
    make_folder,
    make_private,
    overwrite_head,
    replacing,
    replacing_folder,
    rewrite,
    staged,
    write_durably,
    write_together,
    write_whole,
)

__all__ = [
    "Content",
    "FileKind",
    "ProtectedError",
    "discard_key",
    "discard_received",
    "is_same",
    "kind_in",
    "make_folder",
    "make_private",
    "note_input",
    "overwrite_head",
    "protecting_inputs",
    "refuse_to_overwrite",
    "replacing",
    "replacing_folder",
    "rewrite",
    "staged",
    "write_durably",
    "write_together",
    "write_whole",
]
