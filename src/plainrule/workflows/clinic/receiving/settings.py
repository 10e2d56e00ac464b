"""How the receiving service is set up. The app keeps its settings in the data folder."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, TypedDict

from plainrule.errors import Option, PlainruleError, UsageError
from plainrule.files import read_text
from plainrule.home import data_folder
from plainrule.workflows.clinic.peers import Pacs, Sender, Tls, address_in, ae_title, tls_of
from plainrule.workflows.clinic.receiving.status import is_running
from plainrule.workflows.images.finding import takes_heads
from plainrule.workflows.inputs.options import refuse_outside
from plainrule.workflows.rulesets import load
from plainrule.writer import write_whole

TlsUse = Literal["both", "incoming", "outgoing"]
LIMITS = {"port": (0, 65535), "keep_days": (0, 3650), "most_gigabytes": (0.001, 100_000), "quiet_seconds": (0.1, 3600)}


class ReceivingOptions(TypedDict, total=False):
    """`ReceivingSettings` says what each means."""

    senders: Sequence[str]
    address: str
    port: int
    ae_title: str
    watch: str | Path
    pacs: str
    output: str | Path
    rules: str | Path
    keep_days: float
    most_gigabytes: float
    quiet_seconds: float
    tls_authority: str | Path
    tls_certificate: str | Path
    tls_key: str | Path
    tls_for: TlsUse


@dataclass(frozen=True, slots=True)
class ReceivingSettings:
    senders: Sequence[str] = ()
    """Each as AE@ADDRESS. With none, no port is opened."""
    address: str = "127.0.0.1"
    port: int = 11112
    """0 is any that is free."""
    ae_title: str = "PLAINRULE"
    watch: str | Path = ""
    """A folder that scans are copied into."""
    pacs: str = ""
    """As AE@HOST:PORT."""
    output: str | Path = ""
    """The folder for signed reports on the watched folder's scans and, with no PACS, on all."""
    rules: str | Path = "dementia-volumetry"
    keep_days: float = 7
    most_gigabytes: float = 20
    quiet_seconds: float = 5
    """How long no image of a study must have come before it is looked at."""
    tls_authority: str | Path = ""
    tls_certificate: str | Path = ""
    tls_key: str | Path = ""
    tls_for: TlsUse = "both"
    is_on: bool = False
    """Whether the app runs the service."""

    def listed_senders(self) -> list[Sender]:
        return [Sender.at(text) for text in ([self.senders] if isinstance(self.senders, str) else self.senders)]

    def tls(self, use: TlsUse) -> Tls | None:
        tls = tls_of(self.tls_authority, self.tls_certificate, self.tls_key)
        return tls if self.tls_for in (use, "both") else None

    def destination_pacs(self) -> Pacs | None:
        return Pacs.at(self.pacs, self.ae_title, self.tls("outgoing")) if self.pacs else None

    def check(self) -> None:
        """Raises PlainruleError for whatever would keep the service from working, but for a port that is taken."""
        refuse_outside(asdict(self), **LIMITS, tls_for=("both", "incoming", "outgoing"))
        address_in(self.address), ae_title(self.ae_title)
        if not (self.listed_senders() or self.watch):
            raise UsageError("nothing could be received: list a sender, or name a folder to watch")
        if self.senders and (tls := self.tls("incoming")):
            tls.context(listening=True)
        if (pacs := self.destination_pacs()) and pacs.tls:
            pacs.tls.context(listening=False)
        for folder in (Path(given).resolve() for given in (self.watch, self.output) if given):
            if data_folder().resolve().is_relative_to(folder) or folder.is_relative_to(data_folder().resolve()):
                raise UsageError("holds plainrule's own data, or lies among it", "choose another folder", folder)
        if not takes_heads(rules := load(self.rules)):
            raise UsageError(f"{rules.name} is not for head scans", "choose others with " + Option("rules"))

    def check_folders(self) -> None:
        """A drive may be unplugged later, which the service waits out. It never makes one of these folders."""
        for folder in filter(None, [self.watch, self.output]):
            if not Path(folder).is_dir():
                raise PlainruleError("there is no such folder", "make it first", folder)

    def save(self) -> None:
        write_whole(_path(), json.dumps(asdict(self), indent=2, default=str) + "\n")

    def __str__(self) -> str:
        secured = {use: " over TLS" if self.tls(use) else "" for use in ("incoming", "outgoing")}
        parts = [
            self.senders and f"listening as {self.ae_title} on {self.address}, port {self.port}{secured['incoming']}",
            self.watch and f"watching {self.watch}",
            self.pacs and f"sending signed reports to {self.pacs}{secured['outgoing']}",
            self.output and f"writing signed reports to {self.output}",
        ]
        return "; ".join(str(part) for part in parts if part)


def saved() -> ReceivingSettings:
    """As they were last set in the app, or else the defaults, with which nothing is received."""
    if not _path().exists():
        return ReceivingSettings()
    try:
        return ReceivingSettings(**json.loads(read_text(_path(), 1)))
    except (ValueError, TypeError) as error:
        raise PlainruleError("is damaged", "save the settings for receiving again in the app", _path()) from error


def status_line() -> str:
    """For the app, in a few words."""
    try:
        settings = saved()
    except PlainruleError as error:
        return error.message
    if not is_running():
        return "receiving is switched on, but is not running" if settings.is_on else "receiving is off"
    return f"receiving is on: {settings}" if settings.is_on else "another program of plainrule's is receiving"


def _path() -> Path:
    return data_folder() / "receiving.json"
