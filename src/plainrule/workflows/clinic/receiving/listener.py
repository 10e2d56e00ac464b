"""The DICOM storage service. It is the only place where plainrule takes a connection from another machine."""

import os
import socket
import ssl
from socketserver import TCPServer
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import AE, AllStoragePresentationContexts, build_context, evt
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import A_RELEASE
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from plainrule.errors import Message, PlainruleError
from plainrule.workflows.clinic.peers import Sender, address_in, ae_title
from plainrule.workflows.clinic.receiving.inbox import DamagedError, Inbox
from plainrule.workflows.clinic.receiving.settings import ReceivingSettings
from plainrule.workflows.clinic.receiving.store import Complain
from plainrule.workflows.issuing.issue import message_of

# Of those that a sender offers the first is taken, so none is ever asked to compress with loss.
SYNTAXES = [
    *(uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian),
    *(uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless),
    *(uid.ExplicitVRBigEndian, uid.JPEG2000, uid.JPEGLSNearLossless, uid.JPEGBaseline8Bit),
]
_OUT_OF_RESOURCES, _CANNOT_UNDERSTAND = 0xA700, 0xC000
_PERMANENT, _BY_USER, _UNKNOWN_CALLER, _UNKNOWN_CALLED = 1, 1, 3, 7
_HANDSHAKE_SECONDS, _IDLE_SECONDS = 10, 120
_PDU_BYTES = 2**20


class Listener(ThreadedAssociationServer):
    """It has its port once it is made, and answers while `serve_forever` runs."""

    daemon_threads = True

    def __init__(self, settings: ReceivingSettings, inbox: Inbox, complain: Complain) -> None:
        self._senders, self._inbox, self._complain = settings.listed_senders(), inbox, complain
        self._tls = tls.context(listening=True) if (tls := settings.tls("incoming")) else None
        entity = AE(ae_title(settings.ae_title))
        entity.maximum_pdu_size, entity.network_timeout = _PDU_BYTES, _IDLE_SECONDS
        # Every kind of object is taken, since an archive that forwards a study retries whatever is refused.
        kinds = [*(str(context.abstract_syntax) for context in AllStoragePresentationContexts), Verification]
        contexts = [build_context(kind, list(SYNTAXES)) for kind in kinds]
        handlers: Any = [
            (evt.EVT_REQUESTED, self._check_titles),
            (evt.EVT_C_STORE, self._store),
            (evt.EVT_ACSE_RECV, self._note_release),
            (evt.EVT_CONN_CLOSE, lambda event: inbox.disconnected(event.assoc)),
        ]
        address = str(address_in(settings.address)), settings.port
        try:
            super().__init__(entity, address, entity.ae_title, contexts, evt_handlers=handlers)
        except OSError as error:
            problem = f"{settings.address}, port {settings.port}, cannot be used ({os.strerror(error.errno or 0)})"
            raise PlainruleError(problem, "choose a free port, and an address of this computer") from error
        remote = [sender for sender in self._senders if not sender.address.is_loopback]
        if remote and address_in(settings.address).is_loopback:
            problem = f"{remote[0]} cannot reach {settings.address}, which hears this computer alone"
            complain("address", Message(problem, "listen on this computer's address in the clinic's network"))

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Nothing is read from an address that is not listed."""
        address = address_in(client_address[0])
        is_listed = any(sender.address == address for sender in self._senders)
        if not is_listed:
            self._complain("sender", f"a connection from {address} was refused, since no listed sender is there")
        return is_listed

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        """pynetdicom would shake hands in the thread that accepts, where one silent caller holds up all others."""
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            request.settimeout(_HANDSHAKE_SECONDS)
            try:
                request = self._tls.wrap_socket(request, server_side=True)
            except OSError as error:
                cause = (
                    error.reason.lower().replace("_", " ")
                    if isinstance(error, ssl.SSLError) and error.reason
                    else "no handshake"
                )
                problem = f"a connection from {client_address[0]} was refused, since TLS failed ({cause})"
                self._complain("sender", Message(problem, "it must use TLS, with a certificate that is trusted here"))
                return
        request.settimeout(_IDLE_SECONDS)
        super().process_request_thread(request, client_address)

    def shutdown(self) -> None:
        TCPServer.shutdown(self)
        self.server_close()
        for association in self.active_associations:
            association.abort()

    def _check_titles(self, event: Event) -> None:
        request: Any = event.assoc.requestor.primitive
        sender = Sender(request.calling_ae_title.strip(), address_in(event.assoc.requestor.address))
        if sender not in self._senders:
            code, why = _UNKNOWN_CALLER, "it is not among the listed senders"
        elif request.called_ae_title.strip() != self.ae_title:
            code, why = _UNKNOWN_CALLED, f"it called `{request.called_ae_title.strip()}`, and this is `{self.ae_title}`"
        else:
            return
        event.assoc.acse.send_reject(_PERMANENT, _BY_USER, code)
        self._complain("sender", f"{sender} was refused, since {why}")
        event.assoc.kill()

    def _note_release(self, event: Event) -> None:
        """pynetdicom's own event for it can come after the connection has closed."""
        if isinstance(event.primitive, A_RELEASE):  # type: ignore[attr-defined]
            self._inbox.released(event.assoc)

    def _store(self, event: Event) -> int | Dataset:
        sender = event.assoc.requestor.ae_title
        try:
            self._inbox.keep(event.encoded_dataset(), sender, event.assoc)
        except DamagedError as error:
            self._complain("damaged", f"an image from {sender} was refused: it {error.message.problem}")
            return _refusal(_CANNOT_UNDERSTAND, "Damaged, or without the UIDs of its study and series")
        except (PlainruleError, OSError) as error:
            self._complain("room", message_of(error))
            return _refusal(_OUT_OF_RESOURCES, "No room for it; send it again later")
        return 0


def _refusal(status: int, comment: str) -> Dataset:
    answer = Dataset()
    answer.Status, answer.ErrorComment = status, comment
    return answer
