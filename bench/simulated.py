"""Masters under the simulated minions of bench/load."""

import argparse
import json
import resource
import select
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from daemons import HERE, ROOT, Figures, Fleet, listens, processor_seconds, pss, wait_until

# Two sockets each must fit under a common limit on open files.
MINIONS_PER_TOOL = 5000


def await_all(tools: list[subprocess.Popen[bytes]]) -> tuple[float, int]:
    """Waits until every simulated minion is connected. Gives the seconds that the slowest took, and the sign-ins."""
    reports = []
    for tool in tools:
        if not tool.stdout or not select.select([tool.stdout], [], [], 600)[0]:
            sys.exit("fleet: the simulated minions did not all connect")
        reports.append(json.loads(tool.stdout.readline() or sys.exit("fleet: the load tool stopped")))
    return max(report["seconds"] for report in reports), sum(report["sign_ins"] for report in reports)


def simulate(fleet: Fleet, numbers: range, load: Path, *options: object) -> list[subprocess.Popen[bytes]]:
    command = [load, "--accept", fleet.conf / "etc/salt/pki/master/minions", *options]
    shares = [numbers[first : first + MINIONS_PER_TOOL] for first in range(0, len(numbers), MINIONS_PER_TOOL)]
    return [fleet.start(*command, "--first", own.start, "--minions", len(own), stdout=subprocess.PIPE) for own in shares]


def time_highstates(fleet: Fleet, size: int, masters: list[subprocess.Popen[bytes]]) -> Figures:
    figures = Figures()
    for kind in ("First", "Later"):
        before = sum(sum(processor_seconds(master.pid)) for master in masters)
        began = time.perf_counter()
        command = [f"{fleet.programs}/salt", "-c", str(fleet.conf), "-t", "900", "--out=quiet", "*", "state.apply"]
        said = subprocess.run(command, capture_output=True, text=True, check=False)
        figures[f"{kind} highstates a second"] = size / (time.perf_counter() - began)
        used = sum(sum(processor_seconds(master.pid)) for master in masters) - before
        figures[f"{kind} highstates a second of the master's processor time"] = size / used
        if said.returncode:
            sys.exit(f"fleet: not all highstates were returned: {said.stdout[-500:]}{said.stderr[-500:]}")
    figures["The master after them, MiB"] = max(pss(master.pid) for master in masters)
    return figures


def site() -> dict[str, object]:
    if not (ROOT / "small").exists():
        subprocess.run([HERE / "make-tree", "100", ROOT / "small"], check=True)
    return {"file_roots": {"base": [f"{ROOT}/small/states"]}, "pillar_roots": {"base": [f"{ROOT}/small/pillar"]}}


def measure_highstates(programs: Path, size: int, load: Path, *options: str) -> Figures:
    fleet = Fleet(programs, site())
    await_all(simulate(fleet, range(size), load, *options))
    figures = time_highstates(fleet, size, [fleet.master])
    fleet.stop()
    return figures


def measure_cluster(programs: Path, size: int, load: Path) -> Figures:
    """Three masters on three NATS servers, each with a third of the minions."""
    routes = ",".join(f"nats://127.0.0.1:{6222 + number}" for number in range(3))
    shutil.rmtree(ROOT / "nats", ignore_errors=True)
    servers = []
    for number in range(3):
        place = ["-n", f"nats{number}", "-sd", f"{ROOT}/nats/{number}", "-a", "127.0.0.1", "-p", str(4222 + number)]
        cluster = ["--cluster_name", "bench", "--cluster", f"nats://127.0.0.1:{6222 + number}", "--routes", routes]
        servers.append(subprocess.Popen(["nats-server", "-js", *place, *cluster], stderr=subprocess.DEVNULL))
    addresses = ",".join(f"nats://127.0.0.1:{4222 + number}" for number in range(3))
    options = {"cluster": addresses, "auto_accept": True, "metrics": {"enabled": False}, **site()}
    fleet = Fleet(programs, options)
    masters, tools = [fleet.master], []
    for port in (4516, 4526):
        own = {"interface": "127.0.0.1", "ret_port": port, "publish_port": port - 1, **options}
        masters.append(fleet.start(programs / "salt-master", "-c", fleet.configure(f"master{port}", "master", own)))
    wait_until("the masters listen", lambda: listens(4516) and listens(4526))
    for third, port in enumerate((4506, 4516, 4526)):
        tools += simulate(fleet, range(size * third // 3, size * (third + 1) // 3), load, "--port", port)
    figures = Figures()
    figures["First sign-in, with pillar, s"] = await_all(tools)[0]
    before = processor_seconds(fleet.master.pid)[0]
    figures["`salt '*' test.ping`, s"] = fleet.time(3, size, "*", "test.ping")
    figures["One master's processor time for it, s"] = (processor_seconds(fleet.master.pid)[0] - before) / 3
    figures["The largest master, MiB"] = max(pss(master.pid) for master in masters)
    figures.update(time_highstates(fleet, size, masters))
    fleet.stop()
    for server in servers:
        server.kill()
        server.wait()
    return figures


def measure_simulated(programs: Path, size: int, args: argparse.Namespace) -> Figures:
    pillar = ROOT / "pillar"
    pillar.mkdir(exist_ok=True)
    (pillar / "top.sls").write_text("base:\n  '*': [all]\n")
    (pillar / "all.sls").write_text("tier: {{ 'front' if grains['role'] == 'web' else 'back' }}\ntoken: for-{{ grains['id'] }}\n")
    fleet = Fleet(programs, {"pillar_roots": {"base": [str(pillar)]}})
    tools = simulate(fleet, range(size), args.load, *["--stock"] * args.stock_protocol)
    figures = Figures()
    figures["First sign-in, with pillar, s"] = await_all(tools)[0]
    before = processor_seconds(fleet.master.pid)[0]
    figures["`salt '*' test.ping`, s"] = fleet.time(3, size, "*", "test.ping")
    figures["The master's processor time for it, s"] = (processor_seconds(fleet.master.pid)[0] - before) / 3
    figures["A compound target for a quarter, s"] = fleet.time(
        3, (size + 3) // 4, "-C", "G@os:Debian and I@tier:front", "test.ping"
    )
    figures["`saltutil.refresh_pillar` on all, s"] = fleet.time(1, size, "*", "saltutil.refresh_pillar")
    figures["The master, MiB"] = pss(fleet.master.pid)
    waited = resource.getrusage(resource.RUSAGE_CHILDREN)
    began, before = time.perf_counter(), sum(processor_seconds(fleet.master.pid))
    plan = subprocess.run([args.natron, "plan", "*", "-c", fleet.conf, "--format=json"], capture_output=True, check=True)
    figures["`natron plan`, s"] = time.perf_counter() - began
    own = resource.getrusage(resource.RUSAGE_CHILDREN)
    own_seconds = own.ru_utime + own.ru_stime - waited.ru_utime - waited.ru_stime
    figures["Its processor time and the master's, s"] = own_seconds + sum(processor_seconds(fleet.master.pid)) - before
    if sorted(len(group["minions"]) for group in json.loads(plan.stdout)["groups"]) != [size // 4] * 4:
        sys.exit("fleet: the plan does not have a group for each role")

    def ping(job: int) -> float:
        return fleet.time(1, 1, "-L", f"load-{job % size:05}", "test.ping")

    with ThreadPoolExecutor(3) as pool:
        for first, last in ((0, args.jobs // 2), (args.jobs // 2, args.jobs)):
            list(pool.map(ping, range(first, last)))
            figures[f"The master after {last:,} jobs, MiB"] = pss(fleet.master.pid)

    fleet.stop(fleet.master)
    began = time.perf_counter()
    fleet.master = fleet.start_master()
    sign_ins = await_all(tools)[1]
    figures["Recovery from a crash of the master, s"] = time.perf_counter() - began
    figures["Sign-ins in that recovery"] = sign_ins
    wait_until("all minions answer", lambda: list(fleet.salt("*", "test.ping")[1].values()) == [True] * size)
    fleet.stop()
    return figures
