"""Real database servers, each in a temporary folder and on a port of its own."""

import os
import pwd
import select
import shutil
import signal
import socket
import socketserver
import sqlite3
import subprocess
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from glob import glob
from itertools import count
from urllib.parse import quote

import psycopg
import pymysql
import redis

from tests.support.ports import fixed_port

USER = "app"
PASSWORD = "s3cr3t p@ss/w:rd#?%"
NUMBERS = count(1)


class MissingProgramError(Exception):
    pass


def program(name):
    folders = [*sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True), os.environ["PATH"], "/usr/sbin"]
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    raise MissingProgramError(f"{name} is not installed")


class Server:
    stop_signal = signal.SIGKILL

    def __init__(self):
        # Not under pytest's folder: a socket's path must be short, and PostgreSQL does not run as root.
        self.folder = tempfile.mkdtemp(prefix="wtrun-db-", dir="/tmp")
        self.port = fixed_port()
        self.process = None
        self.account = {}

    def __enter__(self):
        try:
            self.install()
            self.start()
            self.prepare()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def install(self):
        pass

    def prepare(self):
        pass

    def run(self, *command):
        ended = subprocess.run(command, check=False, capture_output=True, cwd=self.folder, **self.account)
        assert ended.returncode == 0, (ended.stdout + ended.stderr).decode(errors="replace")

    def start(self):
        with open(f"{self.folder}/log", "ab") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.folder, **self.account
            )
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.Error, pymysql.Error, redis.RedisError):
                return self.ping()
            time.sleep(0.02)
        with open(f"{self.folder}/log") as log:
            raise RuntimeError(f"the server did not start:\n{log.read()}")

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()


class SqlServer(Server):
    def url(self, database):
        return f"{self.scheme}://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{database}"

    def ping(self):
        self.admin("SELECT 1")

    def admin(self, *statements):
        return execute(self.connect_as_admin(), statements)

    def sql(self, database, *statements):
        return execute(self.connect(database), statements)

    def new_name(self):
        return f"shop{next(NUMBERS)}"

    def databases(self, base):
        """The base and whatever was made for it."""
        names = [name for (name,) in self.admin(self.listing)]
        return {name for name in names if name == base or name.startswith((f"{base}_", "wtrun_"))}

    def create(self, name):
        self.sql(self.lobby, f"CREATE DATABASE {name}")

    def drop(self, name):
        self.admin(f"DROP DATABASE {name}")


def execute(connection, statements):
    """The last statement's rows."""
    with closing(connection):
        cursor = connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []


class Postgres(SqlServer):
    scheme = "postgres"
    lobby = "postgres"
    listing = "SELECT datname FROM pg_database"
    stop_signal = signal.SIGQUIT

    def __init__(self, durable=False):
        super().__init__()
        self.durable = durable

    def install(self):
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        login = ["--username=postgres", "--auth-local=trust", "--auth-host=scram-sha-256"]
        self.run(program("initdb"), "--no-sync", "--encoding=UTF8", "--locale=C", *login, "data")

    def command(self):
        place = ["-D", "data", "-k", self.folder, "-h", "127.0.0.1", "-p", str(self.port)]
        return [program("postgres"), *place, *([] if self.durable else ["-F"])]

    def prepare(self):
        self.admin(f"CREATE ROLE {USER} LOGIN CREATEDB PASSWORD '{PASSWORD}'")

    def limited_user(self, base):
        """One who may not create databases."""
        self.admin(f"CREATE ROLE user_{base} LOGIN PASSWORD '{PASSWORD}'")
        return f"user_{base}"

    def connect_as_admin(self, database="postgres"):
        return psycopg.connect(
            host=self.folder, port=self.port, user="postgres", dbname=database, autocommit=True
        )

    def connect(self, database):
        return psycopg.connect(self.url(database), autocommit=True)


class MariaDB(SqlServer):
    scheme = "mysql2"
    lobby = None
    listing = "SHOW DATABASES"

    def options(self):
        small = ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0", "--debug-no-sync"]
        as_root = ["--user=root"] if os.geteuid() == 0 else []
        # At start-up a server deletes the temporary tables in its tmpdir, whoever made them.
        folders = [f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]
        return ["--no-defaults", *folders, *small, *as_root]

    def install(self):
        login = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        self.run(program("mariadb-install-db"), *self.options(), *login)

    def command(self):
        place = [f"--socket={self.folder}/socket", f"--port={self.port}", "--bind-address=127.0.0.1"]
        return [program("mariadbd"), *self.options(), *place, "--max-allowed-packet=4M"]

    def prepare(self):
        self.admin(f"CREATE USER {USER} IDENTIFIED BY '{PASSWORD}'", f"GRANT ALL ON `shop%`.* TO {USER}")

    def limited_user(self, base):
        self.admin(f"GRANT ALL ON {base}.* TO user_{base} IDENTIFIED BY '{PASSWORD}'")
        return f"user_{base}"

    def connect_as_admin(self):
        return pymysql.connect(unix_socket=f"{self.folder}/socket", user="root", autocommit=True)

    def connect(self, database):
        login = {"user": USER, "password": PASSWORD, "database": database}
        return pymysql.connect(host="127.0.0.1", port=self.port, autocommit=True, ssl_disabled=True, **login)


class SQLite(SqlServer):
    """Files in a folder outside every checkout, behind the same methods as a server."""

    def start(self):
        pass

    def url(self, database):
        return f"sqlite:///{database}"

    def new_name(self):
        return f"{self.folder}/{super().new_name()}.db"

    def connect(self, database):
        return sqlite3.connect(database, isolation_level=None, check_same_thread=False)

    def create(self, name):
        self.sql(name, "VACUUM")

    def drop(self, name):
        os.unlink(name)


class Redis(Server):
    def __init__(self, databases=16):
        super().__init__()
        self.count = databases

    def command(self):
        place = ["--port", str(self.port), "--bind", "127.0.0.1", "--unixsocket", f"{self.folder}/socket"]
        options = ["--save", "", "--databases", str(self.count), "--requirepass", PASSWORD]
        return [program("redis-server"), *place, *options]

    def url(self, number):
        return f"redis://:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{number}"

    def call(self, number, *command):
        with redis.Redis.from_url(self.url(number), decode_responses=True) as client:
            return client.execute_command(*command)

    def ping(self):
        self.call(0, "PING")


@contextmanager
def proxy_to(port):
    """As a container engine publishes a port: the server sees the proxy's connections, not the client's."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
                other_end = {server: self.request, self.request: server}
                while data := (ready := select.select(other_end, [], [])[0][0]).recv(1 << 16):
                    other_end[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy.server_address[1]
        finally:
            proxy.shutdown()


def new_shop(server):
    """A base database with three rows."""
    name = server.new_name()
    server.create(name)
    server.sql(name, "CREATE TABLE items (id integer PRIMARY KEY)", "INSERT INTO items VALUES (1), (2), (3)")
    return name


def items(server, database):
    return server.sql(database, "SELECT * FROM items ORDER BY id")


THREE_ITEMS = [(1,), (2,), (3,)]
