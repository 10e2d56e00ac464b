"""Checks that this installation works and that its store is intact. It changes nothing in the store."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from plainrule.errors import Command, Message, PlainruleError
from plainrule.home import batches_path, data_folder, log_path, releases_path

# The checks import what they use, so that a broken library fails one of them and not the whole examination.

_COMPILED = (
    "cryptography.hazmat.primitives.asymmetric.ed25519",
    "isal.isal_zlib",
    "matplotlib.ft2font",
    "numpy",
    "pandas",
    "PIL.Image",
    "pydantic_core",
    "python_calamine",
    "scipy.linalg",
    "sklearn",
    "typst",
    "z3",
)
_REINSTALL = "install plainrule again; the log and the installed releases are kept"
_RUNTIME = ". If a DLL is missing, install Microsoft's Visual C++ Redistributable" if os.name == "nt" else ""
_PDF_SECONDS = 300


@dataclass(frozen=True, slots=True)
class HealthCheck:
    name: str
    passed: bool
    found: str
    remedy: str
    """Empty if it passed."""


def examine() -> Iterator[HealthCheck]:
    """Every check, as it finishes, whatever became of those before it."""
    checks: dict[str, tuple[Callable[[], str], str]] = {
        "libraries": (_libraries, _REINSTALL + _RUNTIME),
        "examples": (_built_in_examples, f"make no reports with this installation; {_REINSTALL}"),
        "pdf": (_pdf, f"check that the disk has space. If it has, {_REINSTALL}"),
        "folder": (_folder, "free some space, or set PLAINRULE_HOME to a folder that you can write"),
        "log": (
            _log,
            (
                f"tell whoever answers for the reports, and keep {log_path()} as evidence. Unless the lines "
                "above say otherwise, move it away, put the latest backup in its place, and run "
                + Command("log restored")
            ),
        ),
        "batches": (
            _batches,
            f"finish or close each batch that is named. If the store is damaged, move {batches_path()} away: the "
            "reports stay in the log",
        ),
        "releases": (
            _releases,
            f"move {releases_path()} away, then trust the keys and install every release and withdrawal notice again",
        ),
        "sources": (
            _sources,
            "put the latest backup of that file in its place. If there is none, move it away and check each rule set "
            "on healthy controls again: sources that were stopped as drift are then forgotten",
        ),
        "drift": (
            _drift,
            (
                "mend any failure above first. "
                + Command("drift list")
                + " shows each stop and its cases; once its cause is mended, "
                + Command("drift lift")
                + " ends it"
            ),
        ),
        "recalls": (
            _recalls,
            Message(Command("log recall") + " lists them", "report each patient again, or dismiss with a reason"),
        ),
        "receiving": (_receiving, "mend what is named. " + Command("receive --list") + " shows all that waits"),
        "rules": (
            _installed_examples,
            "mend any failure above first. If this remains, make no reports with that rule set, and tell its authors",
        ),
    }
    for name, (check, remedy) in checks.items():
        try:
            yield HealthCheck(name, True, check(), "")
        except (PlainruleError, OSError) as error:
            yield HealthCheck(name, False, str(error), remedy)
        except Exception as error:  # A damaged installation can raise anything, and that is no fault of the store.
            yield HealthCheck(name, False, f"{type(error).__name__}: {error}", _REINSTALL)


def _insist(problems: Iterable[str]) -> None:
    if text := "\n".join(problems):
        raise PlainruleError(text)


def _import_failures(*names: str) -> Iterator[str]:
    for name in names:
        try:
            import_module(name)
        except Exception as error:  # z3, for one, raises a type of its own when its library does not load.
            yield f"{name.partition('.')[0]} does not load: {error}"


def _libraries() -> str:
    _insist(_import_failures(*_COMPILED))
    # On Windows it needs a runtime that only an administrator can install, which must not keep a clinic from reporting.
    if failure := "".join(_import_failures("numba")):
        return f"those for reports load, but {failure}\nLearning rules from a cohort needs it{_RUNTIME}"
    return "the compiled libraries load"


def _examples(texts: dict[str, str]) -> str:
    from plainrule.engine import RuleSet
    from plainrule.engine.examples import failed_examples
    from plainrule.rules.syntax import Example

    loaded = {label: RuleSet.parse(text, label) for label, text in texts.items()}
    _insist(f"{label}: {problem.message}" for label, rules in loaded.items() for problem in failed_examples(rules))
    return f"{sum(len(rules.file.all(Example)) for rules in loaded.values())} examples pass, in {', '.join(loaded)}"


def _built_in_examples() -> str:
    from plainrule.rules.source import built_in

    if not built_in():
        raise PlainruleError("the built-in rule sets are missing")
    return _examples({name: path.read_text(encoding="utf-8") for name, path in built_in().items()})


def _installed_examples() -> str:
    """They passed when they were released, but perhaps under another version of plainrule."""
    from plainrule.workflows.rulesets import installed_rules

    with installed_rules() as shelf:
        texts = {one.label: one.text for one in shelf.releases() if not shelf.standing(one.rules).withdrawn}
    return _examples(texts) if texts else "no installed release is in force"


def _pdf() -> str:
    """In a process with an empty store, so that a withdrawal or a damaged store here is not taken for its fault."""
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [sys.executable, "-I" if sys.flags.isolated else "-P", "-m", "plainrule", "demo", "-o", scratch],
            env=os.environ | {"PLAINRULE_HOME": scratch},
            capture_output=True,
            timeout=_PDF_SECONDS,
        )
        pdf = b"".join(path.read_bytes() for path in Path(scratch).glob("*.pdf"))
    if done.returncode or not (pdf.startswith(b"%PDF-") and pdf.rstrip().endswith(b"%%EOF")):
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise PlainruleError(f"no whole PDF was written: {reason}")
    return f"wrote a report on a synthetic patient ({len(pdf) / 1000:.0f} kB), and deleted it"


def _folder() -> str:
    folder = data_folder().absolute()
    nearest = next((path for path in (folder, *folder.parents) if path.exists()), folder)
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(bytes(4096))
    except OSError as error:
        raise PlainruleError(f"{folder} cannot be written ({error.strerror})") from error
    stores = filter(Path.exists, (log_path(), log_path().with_suffix(".head"), releases_path()))
    _insist(f"{path} is read-only" for path in stores if not os.access(path, os.W_OK))
    return f"{folder} can be written"


def _log() -> str:
    from plainrule.workflows.log import verify

    verified = verify()
    _insist(verified.problems)
    intact = f"{verified.entries:,} entries are intact; the last hash is {verified.last}"
    return "; ".join(
        [intact if verified.entries else "empty", *(f"a loss was {loss}" for loss in verified.accepted_losses)]
    )


def _batches() -> str:
    from plainrule.workflows.issuing import batches

    _insist(batches.next_step(one) for one in batches.unfinished() if not batches.is_running(one.key))
    return "none has stopped with rows waiting"


def _sources() -> str:
    from plainrule.workflows.drift.sources import findings

    findings("drift")
    findings("controls")
    return "what was found of drift and of healthy controls can be read"


def _drift() -> str:
    from plainrule.workflows.drift.stops import stops

    _insist(str(stop) for stop in stops() if not stop.lift)
    return "no source is stopped"


def _recalls() -> str:
    from plainrule.workflows.withdrawals import waiting

    _insist(map(str, waiting()))
    return "no recall waits"


def _receiving() -> str:
    """It calls no other machine: the app's settings have a button for that."""
    from plainrule.workflows.clinic.receiving import settings, status

    if (chosen := settings.saved()).is_on:
        chosen.check()
        chosen.check_folders()
    stuck = [item for item in status.deliveries() if item.reason]
    _insist([*(f"report {item.receipt[:12]}: {item.reason}" for item in stuck), *map(str, status.troubles())])
    return f"{settings.status_line()}; series with no report: {len(status.failed()):,}"


def _releases() -> str:
    from plainrule.audit.releases.install import faults
    from plainrule.workflows.rulesets import installed_rules

    _insist(faults(releases_path()))
    with installed_rules() as shelf:
        shelf.texts()
        releases, notices = len(shelf.releases()), len(shelf.notices())
    return f"{releases} installed and {notices} withdrawn, all as signed" if releases or notices else "none installed"
