"""A report from a head scan: its form, the wait while it is measured, and the viewer of its outlines."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock, Thread
from typing import TYPE_CHECKING

from flask import Blueprint, Flask, Response, abort, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from plainrule.clock import now
from plainrule.engine import RuleSet
from plainrule.errors import PlainruleError
from plainrule.imaging.scans import is_image
from plainrule.web import worklist
from plainrule.web.downloads import logged_report
from plainrule.web.drafts import Draft, current_draft
from plainrule.web.fields import Field, interval_field, patient_fields
from plainrule.web.forms import FieldGroup, Form
from plainrule.web.gate import MOST_SCAN_MEGABYTES
from plainrule.web.memory import RecentItems, once
from plainrule.web.pages.reviewing import back_to, refuse_unseen_change
from plainrule.web.signatory import CLINICIAN, signatory, signing_fields
from plainrule.web.state import app_state, log_fault
from plainrule.web.wording import in_app_words
from plainrule.workflows.clinic import signing
from plainrule.workflows.images.kept import KeptScans, scan_hash
from plainrule.workflows.inputs.options import InputOptions
from plainrule.workflows.inputs.uploads import Upload, receive
from plainrule.workflows.issuing.repeats import already_reported

if TYPE_CHECKING:
    from plainrule.imaging.outlined import OutlinedScan

routes = Blueprint("scanning", __name__)

_VERDICTS = [("", "Choose…"), ("sound", "They are sound"), ("wrong", "They are wrong: withhold the results")]
_ONE_AT_A_TIME = Lock()  # Segmenting takes all cores, and over a gigabyte.


@dataclass(slots=True)
class Measuring:
    """One upload, from when it is sent until it has a report or a refusal."""

    title: str
    time: str
    form_address: str
    """Where its form still holds the files and all that was typed."""
    draft: Draft
    scans: int
    done: float = 0.0
    """In scans."""
    last_share: float = 0.0
    destination: tuple[str, dict[str, str]] | None = None
    refusal: str = ""
    existing: str = ""
    """The receipt of the signed report that it would only have repeated."""
    is_seen: bool = False
    """Whether the refusal has been shown."""

    def advance(self, share: float) -> None:
        """A share that falls is that of the next scan."""
        self.done = (int(self.done) + (share < self.last_share)) + min(share, 0.99)
        self.last_share = share


def _runs() -> RecentItems[Measuring]:
    runs: RecentItems[Measuring] = current_app.extensions.setdefault("scans", RecentItems(200))
    return runs


def uploaded_scans() -> list[tuple[str, Measuring]]:
    """By their keys, those that are being measured, and those whose refusal nobody has seen."""
    return [(key, run) for key, run in _runs().items() if not (run.destination or run.is_seen)]


def scan_form(rules: RuleSet) -> Form:
    hint = f"A zip of DICOM, DICOM files, or one NIfTI or MGZ file. At most {MOST_SCAN_MEGABYTES} MB"
    scan = [
        Field("files", "Scan", "files", hint=hint),
        Field("folder", "Or a DICOM folder or CD", "files"),
        Field("series", "Series", hint="Its number or name. If empty, the best structural one is chosen"),
    ]
    sameness = [("", "Not checked"), ("yes", "Yes, I have checked")]
    earlier = [
        Field("earlier", "Earlier scan", "files", hint="From the same kind of scanner, with the same protocol"),
        interval_field("Such as 18 months. DICOM's dates give it too"),
        Field("same", "Is it this patient’s?", "choice", hint="DICOM shows this by itself", choices=sameness),
    ]
    return Form(
        FieldGroup("Head scan", scan, "T1-weighted MR of an adult, without contrast agent."),
        FieldGroup(
            "Patient, if the scan does not say",
            [replace(one, required=False) for one in patient_fields(rules)],
            folded=True,
        ),
        FieldGroup("Compare with an earlier scan", earlier, folded=True),
    )


def start(rules: RuleSet, form: Form) -> str | None:
    """Measures in the background, and returns the address to wait at."""
    files, earlier = _packed([*form.uploads("files"), *form.uploads("folder")]), _packed(form.uploads("earlier"))
    form.check_age(rules)
    if not files:
        form.errors["files"] = "No file is chosen."
    elif any(is_image(Path(file.name)) for file in files) and not form.typed["patient_id"]:
        form.errors["patient_id"] = "This is needed, since only DICOM says whose scan it is."
    if form.errors:
        return None
    form.keep_uploads()
    run = Measuring(
        form.typed["patient_id"] or files[0].name,
        now().isoformat(),
        request.full_path,
        current_draft(),
        2 if earlier else 1,
    )
    app = current_app._get_current_object()  # type: ignore[attr-defined]
    Thread(target=_measure, args=[app, run, rules, form, files, earlier], daemon=True).start()
    return url_for("scanning.progress", key=_runs().put(run))


def _packed(files: Sequence[Upload]) -> list[Upload]:
    """Loose DICOM files become one zip, since the folders of a CD repeat their files' names."""
    whole = [file for file in files if is_image(Path(file.name)) or file.name.lower().endswith(".zip")]
    if len(whole) == len(files):
        return whole
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for number, file in enumerate(files):
            archive.writestr(str(number), file.content)
    return [Upload("DICOM.zip", packed.getvalue())]


def _measure(
    app: Flask, run: Measuring, rules: RuleSet, form: Form, files: list[Upload], earlier: list[Upload]
) -> None:
    try:
        with _ONE_AT_A_TIME, app.app_context():
            received = receive(
                rules,
                InputOptions(form.changed(), series=form.typed["series"] or None),
                files,
                earlier=earlier,
                interval=form.typed["interval"] or None,
                site=app_state().site,
                same_patient=bool(form.typed["same"]),
                part=run.advance,
            )
            form.forget_uploads()
            if len(received.cases) > 1 or received.cases.failures:
                run.destination = "finding.worklist", {"key": worklist.start(rules, files[0].name, received)}
            elif signed := [old for old in already_reported(rules, received.cases).values() if old.signed_by]:
                run.existing = signed[0].receipt
                run.refusal = f"This scan already has the same report, signed by {signed[0].signed_by}, which stays."
            else:
                receipt = app_state().report_on_one(rules, received.cases).receipt
                app_state().notes.put(received.notes, receipt)
                run.destination = "reviewing.report", {"receipt": receipt}
    except PlainruleError as error:
        run.refusal = in_app_words(error)
    except Exception as error:  # No request is there to answer.
        run.refusal = log_fault(error)


@routes.get("/measuring/<key>")
def progress(key: str) -> ResponseReturnValue:
    run = _runs().get(key) or abort(404, "No scan is being measured at this address. Look under Today.")
    if run.destination:
        return redirect(url_for(run.destination[0], **run.destination[1]), 303)  # type: ignore[arg-type]
    if refusal := run.refusal:
        run.is_seen, run.draft.led_to = True, ""
    return render_template("measuring.html", run=run, refusal=refusal), 422 if refusal else 200


@routes.route("/reports/<receipt>/scan", methods=["GET", "POST"])
@once
def viewer(receipt: str) -> ResponseReturnValue:
    from plainrule.imaging.outlined import AXES
    from plainrule.workflows.images.overlays import HIPPOCAMPUS, OUTLINES

    logged = logged_report(receipt)
    digest = scan_hash(logged.case.records) or abort(404, "This report was not made from a scan.")
    scan = _scan(digest)
    who = signing_fields() if logged.signed_by else [replace(CLINICIAN, default=app_state().clinician)]
    form = Form(FieldGroup("", [Field("verdict", "The outlines", "choice", choices=_VERDICTS, required=True), *who]))
    with form.blaming():
        if by := signatory(form):
            refuse_unseen_change(logged)
            is_sound = form.typed["verdict"] == "sound"
            return back_to(signing.record_look(receipt, by, is_sound=is_sound, operator=app_state().operator))
    planes = {
        view: (scan.level(view, HIPPOCAMPUS.labels[:1]), scan.grid.shape[axis] - 1) for view, axis in AXES.items()
    }
    shown = {"planes": planes, "outlines": OUTLINES[::-1], "digest": digest}
    return render_template("viewer.html", logged=logged, form=form, **shown), form.status


@routes.get("/scans/<digest>/<view>.png")
def slice_picture(digest: str, view: str) -> Response:
    from plainrule.imaging.outlined import AXES
    from plainrule.workflows.images.overlays import picture

    scan, index = _scan(digest), request.args.get("slice", -1, int)
    plane = next((one for one in AXES if one == view), None)
    if not plane or not 0 <= index < scan.grid.shape[AXES[plane]]:
        abort(404, "The scan has no such slice.")
    file = io.BytesIO()
    picture(scan, plane, index, outlined=request.args.get("outlines") != "0").save(file, "png", compress_level=1)
    return Response(file.getvalue(), mimetype="image/png")


@lru_cache(maxsize=2)
def _scan(digest: str) -> "OutlinedScan":
    return KeptScans().read(digest) if digest.isalnum() else abort(404, "There is no such scan.")
