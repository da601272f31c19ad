"""`receipt` and `verify`. Their work is imported when it is asked for."""

import os
import re
from pathlib import Path
from typing import Annotated

import msgspec

from headwater.hub.operation import Operation
from headwater.hub.operations.arguments import StrPath, Time, moment, time_text
from headwater.hub.operations.base import HubBase
from headwater.model import times
from headwater.model.access import Right
from headwater.model.errors import StoreError, UnavailableError, UsageError
from headwater.model.results.receipts import Receipt, Verification
from headwater.model.text import decode
from headwater.store.store import Store

_HEX_32 = "[0-9a-fA-F]{64}"
_Hash = Annotated[str, msgspec.Meta(pattern=f"^{_HEX_32}$", max_length=64)]
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_LONGEST_KEY_FILE = 4_096


class ReceiptRequest(Operation[Receipt]):
    """An asset's chain of custody, with the events behind it and their proofs, signed."""

    route = "receipt"
    right = Right.READ
    has_deadline = True
    asset: str
    at: str | None = None

    def run(self, store: Store, sender: str | None) -> Receipt:
        from headwater.receipts.custody import Custody
        from headwater.receipts.proofs import issue
        from headwater.receipts.sealing import Sealer

        at, sealer = moment(self.at), Sealer(store)
        with store.read() as session:
            custody = Custody(session, self.asset, at)
        sealer.seal()  # after that snapshot, so that all of it is sealed
        key = sealer.keyring.key()
        if key is None:
            raise StoreError("The log is empty, but the graph is not.", hint="`headwater verify` tells more.")
        with store.read() as session:
            return issue(session, custody, at, key)


class SeenSeal(msgspec.Struct, forbid_unknown_fields=True):
    """A receipt's last seal: its number, its last record and its digest."""

    seal: _Count
    position: _Count
    digest: _Hash


class VerifyRequest(Operation[Verification]):
    """Seal the log, then check it against its seals, and the projection against it."""

    route = "verify"
    right = Right.READ
    key: _Hash | None = None
    holds: SeenSeal | None = None

    def run(self, store: Store, sender: str | None) -> Verification:
        from headwater.receipts.replay_checks import check_projection
        from headwater.receipts.seal_checks import LogCheck, head_fault
        from headwater.receipts.sealing import Sealer
        from headwater.store.state.keyring import Head

        report, sealer = Verification(), Sealer(store)
        keyring, had_head = sealer.keyring, sealer.keyring.head() is not None
        try:
            if late := sealer.seal():
                report.notes.append(f"Records that were sealed only now, and so are proved only from now on: {late:,}.")
        except UnavailableError:
            raise
        except StoreError as error:
            report.notes.append(f"Nothing could be sealed. {error}".removesuffix(" `headwater verify` tells more."))
        own, head = keyring.key(), keyring.head()
        key = bytes.fromhex(self.key) if self.key else own.public if own else None
        with store.read() as session:
            session.lift_deadline()
            (check := LogCheck(session, key, report)).run()
            hint = f"If an older or another hub was put here on purpose, delete {keyring.head_path}."
            if head and (fault := head_fault(session, head, "the note beside the key", hint)):
                report.add(fault)
            seen = self.holds and Head(self.holds.seal, self.holds.position, self.holds.digest.lower())
            if seen and (fault := head_fault(session, seen, "the receipt")):
                report.add(fault)
            if report.ok:
                check_projection(session, report)
                if any(fault.kind == "projection" for fault in report.faults):
                    report.notes.append("If the log is right, `headwater rebuild` makes the projection from it again.")
            else:
                report.notes.append("The projection was not checked, because the log has faults.")
        if report.seals and not key:
            report.notes.append(
                "The key that signed the seals can't be confirmed. Give the hub's public key with --key."
            )
        if report.seals and not had_head:
            report.notes.append(
                "No record of an earlier seal was found beside the key, so a truncated log would not be detected."
            )
        if check.pruned:
            when = times.in_words(check.pruned_before)
            report.notes.append(f"Events from before {when} that were pruned, leaving their hashes: {check.pruned:,}.")
        if check.unsealed:
            report.notes.append(f"Records that are not sealed, and so are not proved: {check.unsealed:,}.")
        return report


def _public_key(key: StrPath | None) -> bytes | None:
    """In hexadecimal, or a file with that or with PEM."""
    if key is None:
        return None
    if re.fullmatch(_HEX_32, text := os.fspath(key).strip()):
        return bytes.fromhex(text)
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    try:
        with open(os.path.expanduser(text), "rb") as file:
            content = file.read(_LONGEST_KEY_FILE)
        written = decode(content).strip()
        if re.fullmatch(_HEX_32, written):
            return bytes.fromhex(written)
        if isinstance(loaded := load_pem_public_key(written.encode()), Ed25519PublicKey):
            return loaded.public_bytes_raw()
    except (OSError, ValueError, UnsupportedAlgorithm):
        pass
    hint = "Give the 64 hexadecimal digits that `headwater verify` prints on the hub, or a file with them or with PEM."
    raise UsageError("This is not an Ed25519 public key.", where="--key", hint=hint)


def _checked_file(file: StrPath, key: bytes | None) -> tuple[Verification, Receipt | None]:
    from headwater.receipts.files import check_file

    report = Verification()
    return report, check_file(Path(os.path.expanduser(file)), key, report)


def verify(file: StrPath, *, key: StrPath | None = None) -> Verification:
    """Check a receipt offline. `key` is the public key that must have signed it."""
    report, receipt = _checked_file(file, _public_key(key))
    if receipt and key is None:
        report.notes.append("Anyone can make a key. Get the hub's public key from its admin, and give it with --key.")
    return report


class ReceiptMethods(HubBase):
    def receipt(
        self, asset: StrPath, *, at: Time | None = None, output: StrPath | None = None, format: str = "json"
    ) -> Receipt:
        """An asset's chain of custody, signed. With `output`, it is written to that file too."""
        from headwater.receipts import files

        files.check_format(format)
        receipt = self.backend.call(ReceiptRequest(self._asset_name(asset), time_text(at)))
        if output is not None:
            files.write(receipt, format, Path(os.path.expanduser(output)))
        return receipt

    def verify(self, file: StrPath | None = None, *, key: StrPath | None = None) -> Verification:
        """Check the log and the projection. With a receipt, check it, and that the hub still holds its history."""
        public = _public_key(key)
        if file is None:
            return self.backend.call(VerifyRequest(public.hex() if public else None))
        report, receipt = _checked_file(file, public)
        if receipt is None:
            report.notes.append("The hub was not checked, because the receipt has faults.")
            return report
        last = receipt.seals[-1].seal(bytes.fromhex(receipt.public_key))
        seen = SeenSeal(last.number, last.last, last.digest.hex())
        report = self.backend.call(VerifyRequest(public.hex() if public else None, seen))
        report.asset = receipt.asset
        return report
