"""Small synthetic series, a stand-in for the segmenter, a scanner, a PACS and certificates, all on loopback.

Run as a module, this is the command line with that stand-in.
"""

import datetime
import ipaddress
import socket
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache

import nibabel as nib
import numpy as np
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydicom import dcmread
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification

from plainrule.audit.log.search import Query
from plainrule.imaging.grid import Grid
from plainrule.imaging.measures.measurement import Measurement
from plainrule.imaging.segmentation import brain
from plainrule.imaging.segmentation.phantom import phantom_labels
from plainrule.neuro.segmenter import LOBE_NAMES, STRUCTURES, TOOL, VERSION
from plainrule.workflows import log
from plainrule.workflows.clinic import signing
from plainrule.workflows.clinic.pacs import keeping_answers
from tests.imaging.dicom_scans import write_series

SLICES = 24
SENDER = "MR1@127.0.0.1"
RESULTS = ["DOC", "OT", "SEG", "SR"]
"""The modalities of the PDF, the overlays, the SEG and the SR."""


def small_series(folder, patient="P-1", brightness=4000, **tags):
    """Every voxel has one brightness, which the stand-in gives as the left hippocampus's volume."""
    affine = np.diag([1.5, 1.5, 1.5, 1.0])
    affine[:3, 3] = -0.75 * (SLICES - 1)
    image = nib.Nifti1Image(np.full((SLICES,) * 3, brightness, np.uint16), affine)
    who = {"PatientID": patient, "PatientName": f"Synthetic^{patient}", "AccessionNumber": f"A{patient}"[:16]}
    return write_series(folder, image, "LPS", **who | tags)


@cache
def _small_brain():
    labels = phantom_labels()
    counts, small = np.bincount(labels.ravel()), labels[::7, ::7, ::7].copy()
    small[small > 200] = 0
    volumes = {name: float(counts[label]) for label, name in STRUCTURES.items()} | dict.fromkeys(LOBE_NAMES, 40_000.0)
    return small, volumes | {"intracranial": 1_450_000.0}


def stand_in(path, step, **_):
    """A brain a seventh of the size, around the origin."""
    step(0.5)
    scan, (labels, volumes) = nib.load(path), _small_brain()
    affine = np.eye(4)
    affine[:3, 3] = (1 - np.array(labels.shape)) / 2
    volumes = volumes | {"left_hippocampus": float(np.mean(scan.dataobj))}
    units = {"slice_thickness": "mm", "hippocampal_bias": "%", "hippocampal_error": "%"}
    figures = dict(zip(units, (1.5, 0, 0), strict=True))
    settings = {"weights": brain.weights_hash(), "contrast": "T1", "slices": "thin"}
    measured = Measurement.of(path, TOOL, settings, "mm3", volumes | figures)
    measured = replace(measured, version=VERSION, units=units, quality="passed")
    grid = Grid(labels.shape, affine)
    return brain.BrainSegmentation(measured, grid, labels * 3, labels, labels * 0, Grid(scan.shape, scan.affine))


def send(port, files, title="MR1", called="PLAINRULE", tls=None, patience=30):
    """The status of each, as far as any came. None if there was no association."""
    images, entity, statuses = [dcmread(file) for file in files], AE(title), []
    entity.acse_timeout = entity.dimse_timeout = patience
    for kind, syntax in {(image.SOPClassUID, image.file_meta.TransferSyntaxUID) for image in images}:
        entity.add_requested_context(kind, syntax)
    association = entity.associate("127.0.0.1", port, ae_title=called, tls_args=tls and (tls, "127.0.0.1"))
    if not association.is_established:
        return None
    with suppress(AttributeError, OSError, RuntimeError):  # The service may be killed at any point.
        keeping_answers(association).dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for image in images:
            statuses.append(association.send_c_store(image).Status)
    association.release()
    return statuses


class Archive:
    """A PACS that keeps every copy that it is sent. It keeps its port while it is down."""

    def __init__(self, tls=None):
        self.stored, self.port, self.refused, self._tls = [], 0, (), tls
        self.start()
        self.address = f"ARCHIVE@127.0.0.1:{self.port}"

    def start(self):
        self.entity = AE("ARCHIVE")
        self.entity.supported_contexts = AllStoragePresentationContexts
        self.entity.add_supported_context(Verification)
        handlers = [(evt.EVT_C_STORE, self._store)]
        server = self.entity.start_server(("127.0.0.1", self.port), False, self._tls, handlers)
        self.port = server.server_address[1]

    def stop(self):
        self.entity.shutdown()

    def _store(self, event):
        dataset = event.dataset
        if dataset.Modality in self.refused:
            return 0xA700
        dataset.file_meta = event.file_meta
        self.stored.append(dataset)
        return 0

    def modalities(self):
        return sorted(one.Modality for one in self.stored)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


def reports():
    """Those in force, oldest first."""
    return list(log.search(Query(current=True)))[::-1]


def sign(report):
    return signing.sign_off(report.receipt, "Duty radiologist", looked=True)


def certificate(path):
    """A self-signed one for 127.0.0.1, in one file with its key."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={path.stem}")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed, pem = builder.add_extension(address, False).sign(key, hashes.SHA256()), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


if __name__ == "__main__":
    from plainrule.cli import main

    brain.segment_brain = stand_in
    main()
