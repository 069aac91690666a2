"""A master and its minions on loopback, and ways to measure them. Memory is private memory (Pss_Anon)."""

import contextlib
import json
import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = Path("/srv/bench")


class Figures(dict[str, float]):
    """Measurements by name. A run takes minutes, so each is shown on standard error as it is made."""

    def __setitem__(self, name: str, value: float) -> None:
        print(f"{time.strftime('%T')}  {name}: {value:.3f}", file=sys.stderr)
        super().__setitem__(name, value)


def wait_until(what: str, holds: Callable[[], object], seconds: float = 180, pause: float = 0.05) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"fleet: gave up waiting until {what}")
        time.sleep(pause)


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def read_group(leader: int, name: str) -> list[str]:
    """One file of /proc, for each process of a group."""
    texts = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getpgid(int(process.name)) == leader:
                texts.append((process / name).read_text())
    return texts


def pss(leader: int) -> float:
    """The MiB of a process group."""
    lines = "".join(read_group(leader, "smaps_rollup")).splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss_Anon:")) / 1024


def processor_seconds(leader: int) -> tuple[float, float]:
    """Those of a process group, and those of the children that it has waited for."""
    rows = [[int(field) for field in text.rpartition(")")[2].split()[11:15]] for text in read_group(leader, "stat")]
    rate = os.sysconf("SC_CLK_TCK")
    return sum(sum(row[:2]) for row in rows) / rate, sum(sum(row[2:]) for row in rows) / rate


class Fleet:
    """A master on loopback, and the programs around it."""

    def __init__(self, programs: Path, master_options: dict[str, Any]) -> None:
        self.programs = programs
        self.home = ROOT / "fleet"
        self.daemons: list[subprocess.Popen[bytes]] = []
        shutil.rmtree(self.home, ignore_errors=True)
        self.conf = self.configure("master", "master", {"interface": "127.0.0.1", **master_options})
        self.master = self.start_master()

    def configure(self, name: str, role: str, options: dict[str, Any]) -> Path:
        directory = self.home / name
        directory.mkdir(parents=True)
        (directory / role).write_text(json.dumps({"root_dir": str(directory), "enable_fqdns_grains": False, **options}))
        return directory

    def start(self, *command: object, stdout: int | None = None) -> subprocess.Popen[bytes]:
        with (ROOT / "console").open("ab") as log:
            words = [str(word) for word in command]
            daemon = subprocess.Popen(words, stdout=stdout or log, stderr=log, start_new_session=True, bufsize=0)
        self.daemons.append(daemon)
        return daemon

    def start_master(self) -> subprocess.Popen[bytes]:
        master = self.start(self.programs / "salt-master", "-c", self.conf)
        wait_until("the master listens", lambda: listens(4505) and listens(4506))
        return master

    def start_minion(self, name: str, **options: object) -> subprocess.Popen[bytes]:
        conf = self.configure(name, "minion", {"id": name, "master": "127.0.0.1", "acceptance_wait_time": 1, **options})
        return self.start(self.programs / "salt-minion", "-c", conf)

    def salt(self, *words: str) -> tuple[float, dict[str, Any]]:
        """The seconds that a command takes, and each minion's answer."""
        command = [str(self.programs / "salt"), "-c", str(self.conf), "--static", "--out=json", *words]
        began = time.perf_counter()
        output = subprocess.run(command, capture_output=True, check=False).stdout
        seconds = time.perf_counter() - began
        return seconds, json.loads(output) if output.startswith(b"{") else {}

    def time(self, runs: int, minions: int, *words: str) -> float:
        """The median time of a command to which so many minions must answer True."""
        times = []
        for _ in range(runs):
            seconds, answers = self.salt("-t", "120", *words)
            if list(answers.values()) != [True] * minions:
                sys.exit(f"fleet: {sum(one is True for one in answers.values())} of {minions} minions answered {words}")
            times.append(seconds)
        return statistics.median(times)

    def time_no_change(self, runs: int, minion: str) -> float:
        times = []
        for _ in range(runs):
            seconds, answers = self.salt("-t", "300", minion, "state.apply")
            results = answers[minion].values()
            if len(results) != 1000 or not all(one["result"] and not one["changes"] for one in results):
                sys.exit("fleet: the site was not found as it should be")
            times.append(seconds)
        return statistics.median(times)

    def stop(self, *daemons: subprocess.Popen[bytes]) -> None:
        for daemon in daemons or list(self.daemons):
            os.killpg(daemon.pid, signal.SIGKILL)
            daemon.wait()
            self.daemons.remove(daemon)
        wait_until("the master has gone", lambda: not listens(4506))
