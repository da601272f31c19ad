"""Empty databases for hubs."""

import uuid
from contextlib import contextmanager

from tests.support.postgres import execute


@contextmanager
def locations(request, folder):
    """Yields a function that makes the address of a new one, of the kind that the fixture's parameter names."""
    if request.param == "sqlite":
        yield lambda: str(folder / f"{uuid.uuid4().hex}.db")
        return
    url, schemas = request.getfixturevalue("postgres"), []

    def new_schema():
        schemas.append(f"test_{uuid.uuid4().hex}")
        execute(url, f"CREATE SCHEMA {schemas[-1]}")
        return f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schemas[-1]}"

    yield new_schema
    for schema in schemas:
        execute(url, f"DROP SCHEMA {schema} CASCADE")
