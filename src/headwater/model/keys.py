"""Keys are hashes of content.

So no index holds unbounded text, and every writer gives a thing the same key without asking the database.
"""

from hashlib import sha256

import msgspec

pack = msgspec.msgpack.Encoder().encode


def key_of(content: bytes) -> int:
    return int.from_bytes(sha256(content).digest()[:8], signed=True)


def name_key(name: str) -> int:
    return key_of(name.encode())


def run_key(job: int, run_id: str) -> bytes:
    """Twice as wide as the other keys, because a hub can hold billions of runs."""
    return run_key_start(run_id) + job.to_bytes(8, signed=True)[:6]


def run_key_start(run_id: str) -> bytes:
    """Lets a run be found by its id alone."""
    return sha256(run_id.encode()).digest()[:10]
