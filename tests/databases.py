"""Database servers of the tests' own, on loopback and in a temporary folder."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa

PASSWORD = "Tr0ub@d/or#3"
TYPED = quote(PASSWORD, safe="")


class Database:
    """`url` is of an account that may write, so only plainrule's connection stands in the way."""

    def __init__(self, url, driver):
        self.url, self.kind = url, url.partition(":")[0]
        self._engine = sa.create_engine(url.replace(":", f"+{driver}:", 1), poolclass=sa.NullPool)

    def run(self, *statements):
        """The rows of the last statement."""
        with self._engine.begin() as connection:
            for statement in statements:
                result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else None

    def store(self, name, frame):
        frame.to_sql(name, self._engine, index=False)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _serving(command, database, log, **options):
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, **options) as server:
        try:
            deadline = time.monotonic() + 120
            while not _answers(database):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield database
        finally:
            server.terminate()


def _answers(database):
    try:
        return database.run("SELECT 1") == [(1,)]
    except sa.exc.OperationalError:
        return False


@contextmanager
def sqlite(system):
    with tempfile.TemporaryDirectory() as folder:
        yield Database(f"sqlite:///{folder}/clinic.db", "pysqlite")


@contextmanager
def mysql(system):
    install, server = system("mariadb-install-db"), system("/usr/sbin/mariadbd")
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "start.sql").write_text(
            f"CREATE DATABASE clinic;\nGRANT ALL ON clinic.* TO anna@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
        )
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M", "--skip-name-resolve"]
        subprocess.run([install, *common, "--skip-test-db"], check=True, capture_output=True)
        command = [server, *common, f"--user={getpass.getuser()}", f"--init-file={folder}/start.sql"]
        command += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        database = Database(f"mysql://anna:{TYPED}@127.0.0.1:{port}/clinic", "pymysql")
        with _serving(command, database, folder / "log"):
            yield database


@contextmanager
def postgresql(system):
    # Debian keeps the server's programs off the PATH, in a folder for each version.
    programs = max(system("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "password").write_text(PASSWORD)
        # PostgreSQL does not run as root.
        owner = {"user": "postgres", "cwd": folder} if os.geteuid() == 0 else {}
        if owner:
            shutil.chown(folder, "postgres")
        data = f"--pgdata={folder}/data"
        account = ["--username=anna", f"--pwfile={folder}/password", "--auth=scram-sha-256"]
        subprocess.run([programs / "initdb", data, *account, "--no-sync"], check=True, capture_output=True, **owner)
        command = [programs / "postgres", "-D", folder / "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        database = Database(f"postgresql://anna:{TYPED}@127.0.0.1:{port}/postgres", "psycopg")
        with _serving(command, database, folder / "log", **owner):
            yield database
