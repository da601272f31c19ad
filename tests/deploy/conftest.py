import pytest

from headwater.settings import Settings
from tests.support.checkout import ROOT, TOOLS


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def tools():
    if not (TOOLS / "bin" / "terraform").exists():
        pytest.skip("Terraform and Compose are not installed. With micromamba on the PATH, `make test` does it")
    return TOOLS


@pytest.fixture(scope="session")
def known_variables():
    """PGPASSWORD is libpq's."""
    return {"HEADWATER_HUB", "PGPASSWORD", *(f"HEADWATER_{name.upper()}" for name in Settings.__struct_fields__)}
