"""Many people on two gateways and one PostgreSQL, on loopback, with failures midway.

    python benchmarks/load.py [--people 1000] [--clients 64] [--seconds 90]

A turn is a recall, then a record of two messages. After a third of the time one gateway is killed
and started again; after two thirds the database is stopped without warning and started again.
Clients retry on the other gateway. Exits with 1 if a message is lost or reaches another person.
"""

import argparse
import json
import os
import platform
import random
import re
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count
from pathlib import Path
from threading import Event

import sqlalchemy as sa

from oneira import Memory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from conftest import Postgres, free_port

TOKEN = secrets.token_hex(16)
THINGS = ["hotel", "flight", "dentist", "bicycle", "concert", "laptop", "insurance", "parcel"]
REFERENCE = re.compile(r"ref(\d+)x\d+")  # everyone says the same things, but for this


class Gateway:
    def __init__(self, home, url):
        self.home, self.port = home, free_port()
        settings = {"oneira": {"database": url}, "gateway": {"auth": {"token": TOKEN}}}
        home.mkdir()
        (home / "oneira.json").write_text(json.dumps(settings))

    def start(self):
        options = ["--home", self.home, "--port", str(self.port)]
        with (self.home / "log").open("a") as log:
            command = [sys.executable, "-m", "oneira", "gateway", *options]
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)
        if not self.process.stdout.readline():
            sys.exit((self.home / "log").read_text())

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def connect(self):
        return HTTPConnection("127.0.0.1", self.port, timeout=30)

    def usage(self):
        """Its megabytes, and its seconds of CPU so far."""
        with closing(self.connect()) as connection:
            connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
            lines = connection.getresponse().read().decode().splitlines()
        values = dict(line.split() for line in lines if line.startswith("process_"))
        resident, cpu = values["process_resident_memory_bytes"], values["process_cpu_seconds_total"]
        return float(resident) / 1e6, float(cpu)


class Client:
    def __init__(self, seed, gateways):
        self.random = random.Random(seed)
        self.connections = [gateway.connect() for gateway in gateways]
        self.times = defaultdict(list)
        self.acknowledged = []
        self.failures = []
        self.leaks = self.remembered = 0

    def call(self, name, **body):
        """The answer, from either gateway. Its time includes every retry."""
        began, attempt = time.monotonic(), self.random.randrange(2)
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        while time.monotonic() < began + 30:
            connection = self.connections[attempt % 2]
            try:
                connection.request("POST", f"/v1/{name}", json.dumps(body).encode(), headers)
                response = connection.getresponse()
                status, answer = response.status, response.read().decode()
            except OSError, HTTPException:
                status, answer = "no connection", ""
                connection.close()
            if status == 200:
                self.times[name].append(time.monotonic() - began)
                return answer
            self.failures.append(status)
            attempt += 1
            time.sleep(0.1 * (attempt > 2))
        raise RuntimeError(f"{name} still fails after 30 s: {status} {answer}")

    def turn(self, person, number):
        thing = self.random.choice(THINGS)
        text = f"The booking for my {thing} is ref{person}x{number}."
        asked = f"What was the booking for my {thing}?" if number % 4 == 0 else text
        where = {"person": f"person-{person}", "session": f"chat-{number % 3}"}
        named = set(REFERENCE.findall(self.call("recall", text=asked, **where)))
        self.leaks += bool(named - {str(person)})
        self.remembered += str(person) in named
        said = [("user", text), ("assistant", f"Good, {thing} {number} is settled then.")]
        messages = [{"role": role, "text": t, "id": f"{role}-{number}"} for role, t in said]
        self.call("record", messages=messages, **where)
        self.acknowledged.append((where["person"], where["session"], [t for _, t in said]))


def database_cpu(postgres):
    """The seconds that the server's processes have used since it started."""
    server = (postgres.folder / "data" / "postmaster.pid").read_text().split()[0]
    pids = [server, *Path(f"/proc/{server}/task/{server}/children").read_text().split()]
    ticks = 0
    for pid in pids:
        with suppress(OSError):  # it has ended, and so counts as the server's
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:17]))
    return ticks / os.sysconf("SC_CLK_TCK")


def drive(clients, gateways, postgres, people, seconds):
    """Run the clients and the failures.

    Returns the second gateway's memory at each sixth, the time taken, and the milliseconds of CPU
    that a turn cost the gateways and the database in the last sixth.
    """
    numbers, began, over = count(), time.monotonic(), Event()

    def talk(client):
        while (number := next(numbers)) < people or not over.is_set():
            client.turn(number if number < people else client.random.randrange(people), number)

    memory, costs = [], []
    with ThreadPoolExecutor(len(clients)) as pool, ExitStack() as stack:
        stack.callback(over.set)
        talking = [pool.submit(talk, client) for client in clients]
        for step in range(1, 7):
            time.sleep(max(1, began + step * seconds / 6 - time.monotonic()))
            (_, first), (megabytes, second) = (gateway.usage() for gateway in gateways)
            memory.append(megabytes)
            turns = sum(len(client.acknowledged) for client in clients)
            costs.append((turns, first + second, database_cpu(postgres)))
            if step == 2:
                gateways[0].kill()
                gateways[0].start()
            if step == 4:
                postgres.run("pg_ctl", "restart", "-m", "immediate", "-l", postgres.folder / "log")
    for future in talking:
        future.result()
    turns, *spent = (now - then for then, now in zip(*costs[-2:], strict=True))
    return memory, time.monotonic() - began, [1000 * cpu / turns for cpu in spent]


def audit(home, acknowledged):
    """How many acknowledged messages are missing, how many stand twice, and the stored bytes."""
    said = defaultdict(list)
    for person, session, texts in acknowledged:
        said[person, session] += texts
    lost = doubled = 0
    with Memory(home, schedule=False) as memory:
        for (person, session), texts in said.items():
            stored = [
                message.text for message in memory.sibling("main", person).transcript(session)
            ]
            lost += sum(text not in stored for text in texts)
            doubled += sum(stored.count(text) > 1 for text in texts)
        with memory.space.rows.database.read() as connection:
            sizes = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
            return lost, doubled, int(connection.scalar(sa.text(sizes)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name, default in [("people", 1000), ("clients", 64), ("seconds", 90)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = Postgres(durable=True)
        stack.callback(postgres.stop)
        url = postgres.new_database()
        gateways = [Gateway(folder / name, url) for name in ("first", "second")]
        for gateway in gateways:
            gateway.start()
            stack.callback(gateway.kill)
            Client(0, [gateway] * 2).call("search", person="person-0", query="Load the model.")
        clients = [Client(seed, gateways) for seed in range(options.clients)]
        samples, took, cpu = drive(clients, gateways, postgres, options.people, options.seconds)
        turns = [turn for client in clients for turn in client.acknowledged]
        lost, doubled, size = audit(gateways[0].home, turns)

    leaks = sum(client.leaks for client in clients)
    failures = [str(status) for client in clients for status in client.failures]
    print(f"{options.people:,} people, {options.clients} clients, {took:.0f} s, two gateways")
    print(f"{os.cpu_count()} cores ({platform.machine()}) for gateways, database and clients\n")
    print("| Measure | Result |\n| --- | --- |")
    print(f"| Turns | {len(turns):,}, or {len(turns) / took:.0f} a second |")
    for name in ("recall", "record"):
        times = [1000 * seconds for client in clients for seconds in client.times[name]]
        cuts = statistics.quantiles(times, n=100)
        print(f"| `{name}`, median and p99 | {cuts[49]:,.0f} ms, {cuts[98]:,.0f} ms |")
    retried = ", ".join(f"{failures.count(kind):,} ({kind})" for kind in sorted(set(failures)))
    print(f"| Requests retried | {retried or 0} |")
    print(f"| Acknowledged messages lost, stored twice | {lost}, {doubled} |")
    print(f"| Recalls with the person's own text | {sum(c.remembered for c in clients):,} |")
    print(f"| Recalls with another person's text | {leaks} |")
    print(f"| Second gateway, MB at each sixth | {', '.join(f'{mb:.0f}' for mb in samples)} |")
    print(f"| CPU a turn: gateways, database | {cpu[0]:.1f} ms, {cpu[1]:.1f} ms |")
    print(f"| Database bytes a turn | {size // len(turns):,} |")
    sys.exit(bool(lost or doubled or leaks or "500" in failures))


if __name__ == "__main__":
    main()
