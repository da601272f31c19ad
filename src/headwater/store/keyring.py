"""What is kept outside the database: the signing key, and beside it the head, which names the latest seal."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import msgspec

from headwater import settings
from headwater.model.errors import StoreError
from headwater.model.seals import Seal
from headwater.store.store import Store

PLACE_HINT = "Name the hub's key in HEADWATER_KEY_FILE, or in key_file in headwater.toml."


class Key(NamedTuple):
    public: bytes
    sign: Callable[[bytes], bytes]


class Head(msgspec.Struct, frozen=True):
    seal: int
    position: int
    digest: str

    @classmethod
    def of(cls, seal: Seal) -> "Head":
        return cls(seal.number, seal.last, seal.digest.hex())


class Keyring:
    def __init__(self, store: Store) -> None:
        named, hub_id = settings.load().key_file, sha256(os.fsencode(store.address)).hexdigest()[:16]
        self.is_named = named is not None
        if named:  # several hubs may share it
            self.path, self.head_path = Path(named), Path(f"{named}.{hub_id}.head")
            return
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        stem = store.address if store.is_file else os.path.join(state, "headwater", hub_id)
        self.path, self.head_path = Path(f"{stem}.key"), Path(f"{stem}.key.head")

    def key(self) -> Key | None:
        if not os.path.lexists(self.path):
            return None
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        try:
            key = load_pem_private_key(self.path.read_bytes(), None)
        except OSError as error:
            raise self._failure(f"The signing key can't be read: {error.strerror}.") from None
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise self._failure("This is not an Ed25519 private key in PEM, without a password.")
        return Key(key.public_key().public_bytes_raw(), key.sign)

    def make_key(self) -> Key:
        """Of two processes that make one at once, both get the first one's."""
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

        pem = Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                _write(self.path, pem, os.link)
            if os.name == "posix":  # a seal must not outlive its key in a power cut
                folder = os.open(self.path.parent, os.O_RDONLY)
                with suppress(OSError):
                    os.fsync(folder)
                os.close(folder)
        except OSError as error:
            raise self._failure(f"The signing key can't be made: {error.strerror}.") from None
        key = self.key()
        assert key
        return key

    def head(self) -> Head | None:
        try:
            return msgspec.json.decode(self.head_path.read_bytes(), type=Head)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError):
            hint = "Restore it, or delete it to take the hub's seals as they stand."
            raise StoreError(
                "The note of the latest seal can't be read.", where=str(self.head_path), hint=hint
            ) from None

    def note(self, seal: Seal) -> None:
        """A key may be mounted read-only. `verify` then says that there is no head."""
        head = self.head()
        if head is None or head.seal < seal.number:
            with suppress(OSError):
                _write(self.head_path, msgspec.json.encode(Head.of(seal)) + b"\n", os.replace)

    def _failure(self, what: str) -> StoreError:
        return StoreError(what, where=str(self.path), hint=PLACE_HINT)


def forget_former_hub(store: Store) -> None:
    """A file that was deleted and made again is a new hub. Whoever could delete it could delete this head too."""
    if store.is_new and store.is_file:
        with suppress(OSError):
            os.unlink(f"{store.address}.key.head")


def _write(path: Path, content: bytes, place: Callable[[str, Path], None]) -> None:
    """Whole or not at all, and for its owner alone."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        place(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
