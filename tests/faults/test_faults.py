"""Real processes under faults, while clients keep sending. FAULT_ROUNDS repeats the faults, in shuffled order."""

import os
import random
import signal
import subprocess
import time
from contextlib import ExitStack, closing

from sqlalchemy import create_engine, text

from tests.faults.traffic import ROUNDS, Traffic
from tests.support.processes import Process, Server
from tests.support.servers import Postgres, Redis, children, eventually, program

LEASE_SECONDS = 2


def inflict(faults, traffic):
    traffic.learns()
    for number in range(ROUNDS):
        for fault in random.Random(number).sample(faults, len(faults)):
            print(f"Round {number}: {fault.__name__}")
            fault()
            traffic.flows()
            traffic.learns()


def sql(url, statement):
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    try:
        with engine.begin() as connection:
            result = connection.execute(text(statement))
            return result.scalar() if result.returns_rows else result.rowcount
    finally:
        engine.dispose()


def test_a_scaled_out_service_loses_nothing(tmp_path):
    with ExitStack() as running:
        postgres = Postgres()
        running.callback(postgres.remove)
        redis = Redis()
        running.callback(redis.stop)
        storage = {"database_url": postgres.new_url(), "redis_url": redis.new_url()}
        servers = [running.enter_context(Server(wait=False, **storage)) for _ in range(2)]
        workers = [running.enter_context(Process("worker", lease_seconds=LEASE_SECONDS, **storage)) for _ in range(2)]
        traffic = running.enter_context(closing(Traffic([server.wait_until_ready() for server in servers])))

        def catch_mid_adaptation():
            """Pause the first worker while it holds a lease, and leave the second to carry on."""
            workers[1].stop()
            sql(storage["database_url"], "UPDATE progress SET busy_until = 0")

            def caught():
                workers[0].process.send_signal(signal.SIGSTOP)
                if sql(storage["database_url"], "SELECT max(busy_until) FROM progress"):
                    return True
                workers[0].process.send_signal(signal.SIGCONT)
                return False

            eventually(caught)
            workers[1].start()

        def kill_an_api():
            servers[0].kill()
            traffic.flows()
            servers[0].start()
            servers[0].wait_until_ready()

        def kill_a_worker_mid_adaptation():
            catch_mid_adaptation()
            workers[0].kill()
            traffic.learns()
            workers[0].start()

        def pause_a_worker_past_its_lease():
            catch_mid_adaptation()
            try:
                time.sleep(LEASE_SECONDS)
                traffic.learns()
            finally:
                workers[0].process.send_signal(signal.SIGCONT)

        def stop_redis():
            assert redis.client.keys("trimtab:snapshot:*")
            redis.stop()
            traffic.flows()
            traffic.learns()
            assert servers[0].http.get("/readyz").json()["redis"] == "unreachable"
            redis.start()
            eventually(lambda: redis.client.keys("trimtab:snapshot:*"))

        def hang_and_flush_redis():
            redis.process.send_signal(signal.SIGSTOP)
            traffic.flows()
            redis.process.send_signal(signal.SIGCONT)
            redis.client.flushall()

        def crash_postgresql():
            postgres.stop()
            traffic.is_refused()
            postgres.start()

        def fill_the_disk():
            postgres.refuse_writes()
            traffic.is_refused()
            postgres.stop()
            postgres.start()

        def corrupt_every_snapshot():
            for process in (*workers, *servers):
                process.kill()
            assert sql(storage["database_url"], "UPDATE parts SET data = substring(data from 2)")
            for key in redis.client.keys("trimtab:snapshot:*"):
                redis.client.set(key, b"damaged")
            for process in (*workers, *servers):
                process.start()
            for server in servers:
                server.wait_until_ready()

        inflict(
            [
                kill_an_api,
                kill_a_worker_mid_adaptation,
                pause_a_worker_past_its_lease,
                stop_redis,
                hang_and_flush_redis,
                crash_postgresql,
                fill_the_disk,
                corrupt_every_snapshot,
            ],
            traffic,
        )
        traffic.settle_accounts(storage, tmp_path)
        assert [process.stop() for process in (*servers, *workers)] == [0] * 4


def test_an_embedded_service_loses_nothing(tmp_path):
    storage, prlimit = {"data_dir": tmp_path / "data"}, program("prlimit")
    with Server(**storage) as server, closing(Traffic([server])) as traffic:

        def kill_the_service():
            version, orphans = traffic.call("GET", "sable")["version"], children(server.process.pid)
            server.kill()
            server.start()
            assert traffic.call("GET", "sable")["version"] >= version
            still_running = ["ps", "-o", "stat=", "-p", ",".join(map(str, orphans))]
            eventually(
                lambda: not subprocess.run(still_running, capture_output=True).stdout.replace(b"Z", b"").strip(b"Ns \n")
            )

        def kill_the_process_that_adapts():
            for pid in children(server.process.pid):
                os.kill(pid, signal.SIGKILL)

        def fill_the_disk():
            subprocess.run([prlimit, f"--pid={server.process.pid}", "--fsize=0:"], check=True)
            traffic.is_refused()
            subprocess.run([prlimit, f"--pid={server.process.pid}", "--fsize=unlimited:"], check=True)

        def corrupt_every_snapshot():
            server.kill()
            assert sql(f"sqlite:///{storage['data_dir']}/trimtab.db", "UPDATE parts SET data = substr(data, 2)")
            server.start()

        inflict([kill_the_service, kill_the_process_that_adapts, fill_the_disk, corrupt_every_snapshot], traffic)
        traffic.settle_accounts(storage, tmp_path / "clean")
