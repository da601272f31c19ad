import pytest

from tests.support.shops import Shop


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def dialect(request):
    return request.param


@pytest.fixture
def target(request, dialect, tmp_path):
    """An empty database."""
    return request.getfixturevalue("postgres_database") if dialect == "postgres" else f"{tmp_path}/shop.{dialect}"


@pytest.fixture
def shop(local_hub, tmp_path, target, dialect):
    return Shop(local_hub, tmp_path / "sql", target, dialect)
