import os
import uuid
from urllib.parse import urlsplit

import fsspec
import pytest
from hypothesis import HealthCheck, settings

import headwater
from headwater.ingest.followers.sql import SqlFollower
from headwater.sources.analysis.tasks import analyse_each
from tests.support.locations import locations
from tests.support.mariadb import connected, own_mariadb
from tests.support.postgres import cluster, execute, free_port
from tests.support.servers import served

os.environ.update(
    NO_GCE_CHECK="true",
    AWS_EC2_METADATA_DISABLED="true",
    DO_NOT_TRACK="1",
    SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true",
    DBT_SEND_ANONYMOUS_USAGE_STATS="false",
    NO_PROXY="127.0.0.1,localhost",
)
for variable in ("HEADWATER_HUB", "HEADWATER_TOKEN", "HEADWATER_KEY_FILE", "HEADWATER_WEBHOOK", "HEADWATER_SMTP"):
    os.environ.pop(variable, None)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    on_postgres = "postgres" in (parameters.get("new_location"), parameters.get("shared"))
    if on_postgres or not {"postgres", "kafka"}.isdisjoint(item.fixturenames):
        item.add_marker("service")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("HEADWATER_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped here. {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """Where a PostgreSQL hub's signing key is made, and unsent events are spooled."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(autouse=True)
def parser_in_this_process(request, monkeypatch):
    """Starting the parser's process would be most of a test's time. Commands still start it, as these folders do."""
    if not request.node.nodeid.startswith(("tests/ingest/", "tests/server/", "tests/end_to_end/")):
        monkeypatch.setattr(SqlFollower, "_analysed", lambda self, tasks: analyse_each(tasks))


@pytest.fixture(scope="session")
def postgres():
    with cluster() as url:
        yield url


@pytest.fixture
def postgres_database(postgres):
    """An empty database to scan."""
    name = f"shop_{uuid.uuid4().hex}"
    execute(postgres, f"CREATE DATABASE {name}")
    yield urlsplit(postgres)._replace(path=f"/{name}").geturl()
    execute(postgres, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def mariadb(tmp_path):
    with own_mariadb(tmp_path) as port, connected(port) as connection:
        yield connection.cursor(), f"mysql+pymysql://root@127.0.0.1:{port}/test"


@pytest.fixture(params=["sqlite", "postgres"])
def new_location(request, tmp_path):
    """Makes the address of an empty database, as often as it is called."""
    with locations(request, tmp_path) as new:
        yield new


@pytest.fixture
def location(new_location):
    return new_location()


@pytest.fixture
def hub(location):
    with headwater.connect(location) as opened:
        yield opened


@pytest.fixture
def local_hub(tmp_path_factory):
    """For what doesn't depend on the database."""
    with headwater.connect(tmp_path_factory.mktemp("hub") / "hub.db") as opened:
        yield opened


@pytest.fixture
def server(location):
    with served(location) as url:
        yield url


@pytest.fixture(params=["embedded", "remote"])
def any_hub(request, location):
    with headwater.connect(location if request.param == "embedded" else request.getfixturevalue("server")) as opened:
        yield opened


@pytest.fixture
def s3(monkeypatch):
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    settings = {"ENDPOINT_URL": f"http://127.0.0.1:{port}", "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    files = fsspec.filesystem("s3", skip_instance_cache=True)
    files.mkdir("lake")
    yield files
    files.rm("lake", recursive=True)
    server.stop()


@pytest.fixture
def gs(monkeypatch):
    from gcp_storage_emulator.server import create_server

    server = create_server("127.0.0.1", port := free_port(), in_memory=True, default_bucket="lake")
    server.start()
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")  # which would ask Google's own gRPC service
    monkeypatch.setitem(fsspec.config.conf, "gs", {"token": "anon"})
    files = fsspec.filesystem("gs", skip_instance_cache=True)
    assert type(files).__name__ == "GCSFileSystem"
    yield files
    server.stop()
