"""Real database servers, each on a free loopback port."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pymysql
import pytest
import redis


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=60, ignoring=()):
    """The first true result of `check`."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if last := check():
                return last
        except ignoring as error:
            last = error
        time.sleep(0.05)
    raise AssertionError(f"Still {last!r} after {seconds} s")


def skip_if_quick():
    if os.environ.get("TRIMTAB_QUICK"):
        pytest.skip("`make quick` starts no other program")


def program(name, *folders):
    """Skips the test if it is not installed."""
    skip_if_quick()
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    if found is None:
        pytest.skip(f"needs {name}")
    return found


def children(pid):
    found = subprocess.run([program("pgrep"), "-P", str(pid)], capture_output=True).stdout
    return [int(word) for word in found.split()]


class Redis:
    def __init__(self):
        self._program, self._port, self._numbers = program("redis-server"), free_port(), itertools.count()
        self.client = redis.Redis(port=self._port, host="127.0.0.1")
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self._port), "--save", "", "--databases", "1000"]
        self.process = subprocess.Popen([self._program, *options], stdout=subprocess.DEVNULL)
        eventually(self.client.ping, ignoring=redis.ConnectionError)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def new_url(self):
        return f"redis://127.0.0.1:{self._port}/{next(self._numbers)}"


class Postgres:
    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        initdb, self._program = program("initdb", *debian), program("postgres", *debian)
        self._folder, self._port = Path(tempfile.mkdtemp(prefix="trimtab-pg-")), free_port()
        self._numbers = itertools.count()
        # PostgreSQL refuses to run as root.
        self._as = {"user": "postgres", "cwd": "/"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(self._folder, "postgres")
        options = ["-D", self._folder, "-U", "trimtab", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([initdb, *options], check=True, capture_output=True, **self._as)
        self.start()

    def start(self):
        options = ["-D", self._folder, "-h", "127.0.0.1", "-p", str(self._port), "-k", "", "-N", "200"]
        self.process = subprocess.Popen([self._program, *options], stderr=subprocess.DEVNULL, **self._as)
        eventually(lambda: self.run("SELECT 1"), ignoring=psycopg.OperationalError)

    def stop(self):
        """Without a checkpoint, as in a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def refuse_writes(self):
        """Until it is started again, no process of the server can write to a file."""
        for pid in (self.process.pid, *children(self.process.pid)):
            subprocess.run([program("prlimit"), f"--pid={pid}", "--fsize=0:"], capture_output=True, **self._as)

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def run(self, statement):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            return connection.execute(statement).statusmessage

    def new_url(self):
        name = f"test{next(self._numbers)}"
        self.run(f"CREATE DATABASE {name}")
        return self._url(name)

    @contextmanager
    def pooled_url(self):
        """A new database behind PgBouncer, whose clients share two sessions, a transaction at a time."""
        bouncer, url, port = program("pgbouncer", "/usr/sbin"), self.new_url(), free_port()
        (file := self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._port} user=trimtab\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
            "default_pool_size = 2\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([bouncer, file], stderr=subprocess.DEVNULL, **self._as) as process:
            try:
                url = url.replace(f":{self._port}/", f":{port}/")
                eventually(lambda: psycopg.connect(url), ignoring=psycopg.OperationalError).close()
                yield url
            finally:
                process.kill()

    def _url(self, database):
        return f"postgresql://trimtab@127.0.0.1:{self._port}/{database}"


class MariaDb:
    def __init__(self, folder):
        self._port, self._numbers = free_port(), itertools.count()
        options = ["--no-defaults", f"--datadir={folder}", "--skip-grant-tables", "--innodb-log-file-size=8M"]
        options += [f"--socket={folder}/socket", "--bind-address=127.0.0.1", f"--port={self._port}", "--user=root"]
        options += ["--character-set-server=utf8mb4"]
        self.process = subprocess.Popen([program("mariadbd", "/usr/sbin"), *options], stderr=subprocess.DEVNULL)
        eventually(lambda: self.run("SELECT 1"), ignoring=pymysql.OperationalError)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def run(self, statement):
        with pymysql.connect(host="127.0.0.1", port=self._port, user="trimtab") as connection:
            (cursor := connection.cursor()).execute(statement)
            return cursor.fetchall()

    def new_url(self):
        name = f"test{next(self._numbers)}"
        self.run(f"CREATE DATABASE {name}")
        return f"mysql+pymysql://trimtab@127.0.0.1:{self._port}/{name}"
