"""A real, throwaway MariaDB."""

import getpass
import shutil
import subprocess
from contextlib import contextmanager, suppress

import pymysql
import pytest

from tests.support.postgres import free_port
from tests.support.waiting import eventually


def connected(port, user="root", **options):
    return pymysql.connect(host="127.0.0.1", port=port, user=user, database="test", **options)


@contextmanager
def own_mariadb(folder, *options):
    """Yields its port."""
    server = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
    if not server:
        pytest.skip("MariaDB is not installed")
    port, common = free_port(), ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
    subprocess.run(["mariadb-install-db", *common, "--auth-root-authentication-method=normal"], check=True)

    def is_up():
        with suppress(pymysql.OperationalError), connected(port):
            return True

    with subprocess.Popen(
        [server, *common, f"--port={port}", "--bind-address=127.0.0.1", "--socket=s", *options]
    ) as process:
        try:
            eventually(is_up)
            yield port
        finally:
            process.kill()
