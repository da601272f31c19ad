"""Runs each check in a copy of the shared folder of faulty scripts."""

import os
import shutil
from pathlib import Path

import pytest

FAULTS = Path(os.environ.get("HEADWATER_SHARED", "../shared")).absolute() / "faults/frames"


@pytest.fixture(autouse=True)
def copied(tmp_path, monkeypatch):
    for file in FAULTS.iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEADWATER_SPOOL", str(tmp_path / "spool"))
