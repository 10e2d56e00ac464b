"""Where plainrule keeps what belongs to this user: the log, installed releases and atlases."""

import os
from pathlib import Path

from platformdirs import user_data_path


def data_folder() -> Path:
    return Path(os.environ.get("PLAINRULE_HOME") or user_data_path("plainrule", appauthor=False))


def log_path() -> Path:
    return data_folder() / "log.sqlite3"


def releases_path() -> Path:
    return data_folder() / "releases.sqlite3"


def key_path(key: str, folder: Path | None = None) -> Path:
    """A clinician's private key, by its public one. `folder` is a copy of the data folder."""
    return (folder or data_folder()) / "clinicians" / f"{key}.key"


def batches_path() -> Path:
    return data_folder() / "batches.sqlite3"


def received_folder() -> Path:
    """It holds a folder for each series that was received, and one for each delivery that is under way."""
    return data_folder() / "received"
