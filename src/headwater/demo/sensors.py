"""The sensor pipeline: a pandas script that is run for real, under `headwater run`."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

_SCRIPTS = Path(__file__).with_name("scripts")
_DATABASE = "headwater-demo-sensors.db"
_LEFT_OUT = "Left out the pandas script (sensors_raw, sensors_clean and hourly_sensors_agg)"


def run(hub: str) -> str:
    """Gives a line that says what came of it."""
    if find_spec("pandas") is None:
        return f"{_LEFT_OUT}, since pandas is not installed. For that, run: pip install pandas"
    tracked = ["-m", "headwater", "run", "--namespace", "larkspur", "--job", "summarise_sensors"]
    for arguments in ([str(_SCRIPTS / "collect_readings.py")], [*tracked, str(_SCRIPTS / "summarise_sensors.py")]):
        command, environment = [sys.executable, *arguments, _DATABASE], os.environ | {"HEADWATER_HUB": hub}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            return f"{_LEFT_OUT}, since it failed: {done.stderr.strip().rpartition(chr(10))[2]}"
    return f"Ran a pandas script on {_DATABASE}: sensors_raw, to sensors_clean, to hourly_sensors_agg."
