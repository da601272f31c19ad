"""Writes a small hub as this release stores it, with its answers, and asks a later release the same questions."""

import gzip
import json
import os
import re
import subprocess
import tempfile
import uuid
from pathlib import Path
from unittest.mock import patch

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

import headwater
from headwater.hub.operations.publishing.outbox import SetAsideRequest
from headwater.model import times
from tests.support import events as ev
from tests.support import postgres
from tests.support.full_hub import OUTLET, fill

HUBS = Path(__file__).with_name("hubs")
_ASSETS = ["dw.orders", "dw.revenue", "dw.board", "dw.archive", "dw.clicks", "dw.mirror", "b.t"]
_QUESTIONS = [
    *(["upstream", [asset], view] for asset in _ASSETS for view in ({}, {"ever": True})),
    *(["show", [asset], {}] for asset in _ASSETS),
    ["upstream", ["dw.revenue"], {"column": "total"}],
    ["downstream", ["s3://lake/raw"], {"at": "2025-03-06"}],
    ["downstream", ["dw.raw"], {"at": "2025-03-19", "column": "cents"}],
    ["show", [], {"job": "clean"}],
    ["show", [], {"run": "c17"}],
    ["impact", ["dw.raw"], {}],
    ["search", ["order"], {}],
    ["search", [], {"tag": "money"}],
    ["diff", [], {"from_": "2025-03-14", "to": "2025-03-25"}],
    ["entries", [], {}],
    ["rejected", [], {}],
    ["token_list", [], {"revoked": True}],
]


def write_key(path):
    """These hubs' key is no secret."""
    key = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
    path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return str(path)


def answers(hub, questions, now):
    """As of `now`, since staleness and ages follow the clock."""
    with patch.object(times, "now", lambda: now):
        asked = [getattr(hub, method)(*arguments, **options) for method, arguments, options in questions]
        found = {"answers": asked, "export": ev.exported(hub), "set_aside": hub.backend.run(SetAsideRequest(OUTLET))}
    return json.loads(msgspec.json.encode(found))


def differences(old, new, path=""):
    """A field may have been added, and a list be in another order."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old for each in differences(old[key], new.get(key, "absent"), f"{path}/{key}")]
    if not (isinstance(old, list) and isinstance(new, list) and len(old) == len(new)):
        return [] if old == new else [f"{path}: was {old!r}, and is {new!r}"]
    found, left = [], list(new)
    for number, item in enumerate(old):
        nearest = min(left, key=lambda other: (type(other) is not type(item), len(differences(item, other))))
        left.remove(nearest)
        found += differences(item, nearest, f"{path}/{number}")
    return found


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HEADWATER_KEY_FILE"] = write_key(Path(scratch, "key"))
        token = fill(f"{scratch}/hub.db")
        _pack(folder / "sqlite.db.gz", Path(scratch, "hub.db").read_bytes())
        with headwater.connect(f"{scratch}/hub.db") as hub:
            hub.backup(f"{scratch}/backup")
            hub.receipt("dw.board", output=folder / "receipt.json")
            now = times.now()
            record = {"now": now, "token": token, "questions": _QUESTIONS, "expected": answers(hub, _QUESTIONS, now)}
        _pack(folder / "backup.gz", Path(scratch, "backup").read_bytes())
        _pack(folder / "postgres.sql.gz", _dump(f"{scratch}/backup").encode())
    (folder / "answers.json").write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")


def _pack(path, content):
    path.write_bytes(gzip.compress(content, mtime=0))


def _dump(backup):
    """Plain SQL, which psycopg can run: no psql commands, settings or owners."""
    schema = f"dump_{uuid.uuid4().hex}"
    with postgres.cluster() as url:
        postgres.execute(url, f"CREATE SCHEMA {schema}")
        try:
            with headwater.connect(f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}") as hub:
                hub.restore(backup)
            line = [postgres._programs() / "pg_dump", url, "--schema", schema, "--inserts", "--no-owner", "--no-acl"]
            text = subprocess.run(line, capture_output=True, check=True, encoding="utf-8").stdout
        finally:
            postgres.execute(url, f"DROP SCHEMA {schema} CASCADE")
    statements = re.sub(r"(?m)^(--|\\|SET |SELECT pg_catalog|CREATE SCHEMA|$).*\n", "", text)
    return statements.replace(f"{schema}.", "")
