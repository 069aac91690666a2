"""A small fleet, and the faults that strike it.

Each daemon has a network namespace of its own on a disposable root, so this needs root. The layout `cluster` needs
nats-server, and `syndic` PostgreSQL.
"""

import argparse
import contextlib
import copy
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = Path("/srv/faults")
TREE = ROOT / "tree"
MINIONS = 4
LAYOUTS = ["single", "cluster", "syndic"]


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True)


def wait_until(holds: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.3)
    return True


class Node:
    """A daemon in a network namespace of its own, joined to the others by a bridge that leads nowhere else."""

    def __init__(self, name: str, number: int) -> None:
        self.name, self.address, self.home = name, f"10.77.0.{number}", ROOT / name
        self.command: list[object] = []
        self.process: subprocess.Popen[bytes] | None = None
        self.kills: list[float] = []
        self.home.mkdir(parents=True)
        run("ip", "netns", "add", name)
        run("ip", "link", "add", name, "type", "veth", "peer", "name", "eth0", "netns", name)
        run("ip", "link", "set", name, "master", "bridge0", "up")
        run("ip", "-n", name, "address", "add", f"{self.address}/24", "dev", "eth0")
        for device in ("eth0", "lo"):
            run("ip", "-n", name, "link", "set", device, "up")

    def configure(self, role: str, options: dict[str, Any]) -> None:
        (self.home / role).write_text(json.dumps({"root_dir": str(self.home), "enable_fqdns_grains": False, **options}))
        self.command = [ROOT / "bin" / f"salt-{role}", "-c", self.home]

    def syndic(self) -> "Node":
        """The syndic on this master's machine."""
        syndic = copy.copy(self)
        syndic.command, syndic.kills = [ROOT / "bin/salt-syndic", "-c", self.home], []
        return syndic

    def start(self) -> None:
        with (self.home / "console").open("ab") as log:
            command = ["ip", "netns", "exec", self.name, *map(str, self.command)]
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, start_new_session=True, env={**os.environ, "NODE": self.name}
            )

    def kill(self, whole_group: bool = True) -> None:
        if self.process and self.process.poll() is None:
            (os.killpg if whole_group else os.kill)(self.process.pid, signal.SIGKILL)
            self.process.wait()
        if whole_group:
            self.kills.append(time.time())

    def power_off(self) -> None:
        """Kills all that runs on its machine."""
        Node.kill(self)
        while pids := subprocess.check_output(["ip", "netns", "pids", self.name]).split():
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)

    def call(self, program: str, *words: str) -> str:
        command = [str(ROOT / "bin" / program), *words, "-c", str(self.home)]
        try:
            return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False).stdout
        except subprocess.TimeoutExpired:
            return ""

    def ask(self, program: str, *words: str) -> dict[str, Any]:
        output = self.call(program, "--out=json", *words)
        return dict(json.loads(output)) if output.startswith("{") else {}


class Database(Node):
    """PostgreSQL, with Salt's table of results."""

    def __init__(self) -> None:
        super().__init__("database", 40)
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        as_owner: list[object] = ["setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"]
        data = self.home / "data"
        shutil.chown(self.home, "postgres")
        run(*as_owner, programs / "initdb", "--no-sync", "--auth=trust", "--locale=C.UTF-8", data)
        (data / "pg_hba.conf").write_text("local all all trust\nhost all all 10.77.0.0/24 trust\n")
        self.command = [*as_owner, programs / "postgres", "-F", "-D", data, "-h", self.address, "-k", self.home]

    def query(self, statement: str) -> list[str]:
        command = ["psql", "-At", "-h", str(self.home), "-U", "postgres", "-c", statement]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()

    def create_table(self) -> bool:
        columns = "fun text, jid text, return jsonb, full_ret jsonb, id text, success text, alter_time timestamptz"
        return bool(self.query(f"CREATE TABLE salt_returns ({columns})"))

    def results(self) -> set[str]:
        return set(self.query("SELECT return #>> '{}' FROM salt_returns"))

    def kill(self, whole_group: bool = True) -> None:
        # Each of its processes leads a group of its own.
        self.power_off()


class Site:
    def __init__(self, natron: Path, layout: str) -> None:
        run(natron, "link", ROOT / "bin")
        (ROOT / "bin/natron").symlink_to(natron)
        TREE.mkdir()
        is_cluster = layout == "cluster"
        run("ip", "link", "add", "bridge0", "up", "type", "bridge")
        self.servers = [Node(f"nats{n}", 10 + n) for n in range(3 if is_cluster else 0)]
        self.masters = [Node(f"master{n}", 20 + n) for n in range(3 if is_cluster else 1)]
        self.minions = [Node(f"minion{n}", 30 + n) for n in range(MINIONS)]
        self.lower_masters = [Node(f"lower{n}", 50 + n) for n in range(2 if layout == "syndic" else 0)]
        self.databases = [Database()] if layout == "syndic" else []
        timing = {"acceptance_wait_time": 1, "master_alive_interval": 5, "auth_timeout": 2, "recon_max": 3000}
        routes = ",".join(f"nats://{server.address}:6222" for server in self.servers)
        for server in self.servers:
            server.command = ["nats-server", "-js", "-sd", server.home, "-n", server.name, "-a", server.address]
            server.command += ["--cluster_name", "faults", "--cluster", f"nats://{server.address}:6222", "--routes", routes]
        cluster = {"cluster": ",".join(f"nats://{server.address}:4222" for server in self.servers)} if is_cluster else {}
        for master in self.masters + self.lower_masters:
            place: dict[str, Any] = {"order_masters": bool(self.lower_masters), **cluster}
            if master in self.lower_masters:
                place = {"syndic_master": self.masters[0].address}
                master.configure("minion", {"id": master.name, **timing})
            place["file_roots"] = {"base": [str(TREE)]}
            master.configure("master", {"interface": master.address, "auto_accept": True, **place})
            (master.home / "var/cache").mkdir(parents=True)
            run("mount", "-t", "tmpfs", "-o", "size=64m", "none", master.home / "var/cache")
        for number, minion in enumerate(self.minions):
            addresses = [self.masters[(number + step) % len(self.masters)].address for step in range(len(self.masters))]
            options: dict[str, Any] = {"id": minion.name, "master": addresses, "master_type": "failover", **timing}
            for database in self.databases:
                options["master"] = self.lower_masters[number % len(self.lower_masters)].address
                options["returner.pgjsonb"] = {"host": database.address, "user": "postgres", "db": "postgres"}
            minion.configure("minion", options)
        self.syndics = [master.syndic() for master in self.lower_masters]
        self.nodes = [*self.databases, *self.servers, *self.masters, *self.lower_masters, *self.syndics, *self.minions]

    def all_answer(self) -> bool:
        return all(list(master.ask("salt", "--static", "*", "test.ping").values()) == [True] * MINIONS for master in self.masters)

    def start(self) -> bool:
        for node in self.nodes:
            node.start()
        return wait_until(self.all_answer, 120) and all(wait_until(database.create_table, 30) for database in self.databases)

    def unrecovered(self) -> list[str]:
        """What is still wrong with the daemons, once the faults have stopped."""
        stopped = [node for node in self.nodes if not node.process or node.process.poll() is not None]
        silent = [] if stopped or wait_until(self.all_answer, 120) else ["the site did not recover"]
        return silent + [f"{node.name} stopped by itself" for node in stopped]


def strike(site: Site, dice: random.Random, stop: threading.Event, longest: float, tally: Counter[str]) -> None:
    """One fault after another, each mended before this thread's next. Every kind comes up before any comes again."""

    def crash(node: Node, whole_group: bool = True) -> Callable[[], object]:
        node.kill(whole_group)
        return node.start

    def switch_off(node: Node) -> Callable[[], object]:
        node.power_off()
        return node.start

    def cut(node: Node) -> Callable[[], object]:
        run("ip", "link", "set", node.name, "down")
        return lambda: run("ip", "link", "set", node.name, "up")

    def fill(node: Node) -> Callable[[], object]:
        filler = node.home / "var/cache/filler"
        subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=64k"], capture_output=True, check=False)
        return filler.unlink

    faults: list[tuple[str, list[Node], Callable[[Node], Callable[[], object]]]] = [
        ("master killed", site.masters, crash),
        ("master cut off", site.masters, cut),
        ("master's disk full", site.masters, fill),
        ("minion killed, with all it runs", site.minions, switch_off),
        ("minion killed, its jobs spared", site.minions, lambda node: crash(node, whole_group=False)),
        ("minion cut off", site.minions, cut),
        ("NATS server killed", site.servers, crash),
        ("NATS server cut off", site.servers, cut),
        ("syndic killed", site.syndics, crash),
        ("syndic cut off", site.syndics, cut),
        ("syndic's master killed", site.lower_masters, crash),
        ("syndic's disk full", site.lower_masters, fill),
        ("database killed", [*site.databases], crash),
    ]
    faults = [fault for fault in faults if fault[1]]
    while True:
        for name, nodes, cause in dice.sample(faults, len(faults)):
            if stop.wait(dice.uniform(0.3, 1.5)) and len(tally) == len(faults):
                return
            mend = cause(dice.choice(nodes))
            tally[name] += 1
            time.sleep(longest * dice.random() ** 2)
            mend()


@contextlib.contextmanager
def under_faults(site: Site, dice: random.Random, longest: float) -> Iterator[None]:
    stop, tally = threading.Event(), Counter[str]()
    striker = threading.Thread(target=strike, args=(site, random.Random(dice.random()), stop, longest, tally))
    striker.start()
    try:
        yield
    finally:
        stop.set()
        striker.join()
        print(f"faults: {dict(tally)}", file=sys.stderr)


def main(description: str | None, trial: Callable[[Site, argparse.Namespace], list[str]]) -> int:
    """Makes a trial on each layout, and prints its breaches."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("natron", type=lambda text: Path(text).absolute())
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="brief faults, and a tenth of the work or less")
    parser.add_argument("--only", choices=LAYOUTS, help="one master, three on NATS, or one over two syndics; all by default")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.longest = 3 if args.short else 10
    if not args.inside:
        again = [str(HERE.parent.parent / "tools/throwaway"), sys.executable, *sys.argv, "--inside", "--only"]
        layouts = [args.only] if args.only else LAYOUTS
        return max(abs(subprocess.run([*again, layout], stdout=subprocess.DEVNULL, check=False).returncode) for layout in layouts)
    if args.only == "cluster" and not shutil.which("nats-server"):
        sys.exit("faults: a cluster needs nats-server")
    site = Site(args.natron, args.only)
    breaches = trial(site, args) if site.start() else ["the site did not start"]
    for console in sorted(ROOT.glob("*/console")) if breaches else []:
        print(f"--- {console.parent.name}", *console.read_text().splitlines()[-15:], sep="\n", file=sys.stderr)
    print(*breaches[:40], f"{args.only}, seed {args.seed}: {len(breaches) or 'no'} breaches", sep="\n", file=sys.stderr)
    return int(bool(breaches))
