"""Writes the API's description to web/openapi.json, from which the page's types are generated."""

import json
import tempfile
from pathlib import Path

from headwater.hub.embedded import EmbeddedHub
from headwater.server.app import create_app

with tempfile.TemporaryDirectory() as folder, EmbeddedHub(f"{folder}/hub.db") as hub:
    Path(__file__).parents[1].joinpath("openapi.json").write_text(json.dumps(create_app(hub).openapi()))
