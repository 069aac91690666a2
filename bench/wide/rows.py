"""What the wide benchmark times. Each row writes an input of a given size, drawn from a seed, and says what to call."""

import json
import random
import subprocess
import tarfile
from base64 import b64encode
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any


@dataclass
class Work:
    """A function and its arguments, or with `program`, the words of that program."""

    words: list[str]
    # A shell line that puts the machine back before each run. Without one, the run is made once before it is timed.
    before: str = ""
    # A shell line that does only what no implementation can avoid.
    floor: str = ""
    program: str = ""


class Site:
    """A state tree, a pillar tree, and a directory for what the states make."""

    def __init__(self, home: Path, size: int, seed: int) -> None:
        self.home, self.size, self.out = home, size, home / "out"
        self.random = random.Random(seed)
        for name in ("states", "pillar", "out"):
            (home / name).mkdir(parents=True)

    def word(self) -> str:
        return "".join(self.random.choices("abcdefghijklmnopqrstuvwxyz", k=self.random.randint(4, 12)))

    def names(self, count: int = 0) -> list[str]:
        return [f"{self.word()}{number}" for number in range(count or self.size)]

    def lines(self, count: int = 0) -> str:
        return "".join(f"{name} = {self.word()}\n" for name in self.names(count))

    def write(self, path: str, text: str) -> Path:
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def files(self, directory: str) -> Path:
        """So many small files, about a hundred to a directory."""
        for name in self.names():
            self.write(f"{directory}/d{self.random.randrange(self.size // 100 + 1)}/{name}", self.lines(5))
        return self.home / directory

    def apply(self, states: str | Iterable[str], before: str = "", floor: str = "") -> Work:
        self.write("states/main.sls", states if isinstance(states, str) else "\n".join(states) + "\n")
        return Work(["state.apply", "main"], before, floor)

    def each(self, function: str, arguments: Callable[[str], dict[str, Any]], before: str = "", floor: str = "") -> Work:
        """One state for each of so many names."""
        return self.apply((state(name, function, **arguments(name)) for name in self.names()), before, floor)

    def pillar(self, text: str) -> None:
        self.write("pillar/top.sls", "base: {'*': [data]}")
        self.write("pillar/data.sls", text)

    def records(self) -> dict[str, Any]:
        return {name: {"port": self.random.randrange(65536), "tags": self.names(3)} for name in self.names()}


def state(identifier: str, function: str, **arguments: Any) -> str:
    return f"{identifier}: {json.dumps({function: [{key: value} for key, value in arguments.items()]})}"


@dataclass
class Row:
    name: str
    size: int
    build: Callable[[Site], Work]


ROWS: list[Row] = []


def row(name: str, size: int) -> Callable[[Callable[[Site], Work]], None]:
    return lambda build: ROWS.append(Row(name, size, build))


def editing(function: str, arguments: Callable[[str], dict[str, Any]]) -> Callable[[Site], Work]:
    """Settled states that each edit a file of their own."""

    def build(site: Site) -> Work:
        return site.each(function, lambda name: {"name": str(site.write(f"out/{name}", site.lines(30))), **arguments(name)})

    return build


for function, arguments in {
    "file.append": lambda name: {"text": name},
    "file.blockreplace": lambda name: {"content": name, "append_if_not_found": True, "backup": False},
    "file.keyvalue": lambda name: {"key": "k", "value": name, "append_if_not_found": True},
    "file.line": lambda name: {"content": name, "mode": "ensure", "after": "[a-z]29 ="},
    "file.replace": lambda name: {"pattern": "^k=.*", "repl": f"k={name}", "append_if_not_found": True, "backup": False},
    "file.serialize": lambda name: {"dataset": {name: [1, 2]}, "serializer": "json"},
    "ini.options_present": lambda name: {"sections": {"main": {"k": name}}},
}.items():
    ROWS.append(Row(function, 200, editing(function, arguments)))


@row("file.managed, settled templates", 200)
def _(site: Site) -> Work:
    site.write("states/app.j2", "{% for n in range(20) %}{{ app }}{{ n }} = {{ grains.os }}\n{% endfor %}")
    common = {"source": "salt://app.j2", "template": "jinja"}
    return site.each("file.managed", lambda name: {"name": f"{site.out}/{name}", "context": {"app": name}, **common})


@row("file.managed, replacing", 100)
def _(site: Site) -> Work:
    spoil = f"cd {site.out} && for f in *; do echo old >$f; done; sync -f ."
    floor = f"cd {site.out} && for f in *; do echo new >$f; done; sync -f ."
    return site.each("file.managed", lambda name: {"name": str(site.write(f"out/{name}", "")), "contents": name}, spoil, floor)


@row("file.managed, lines in a diff", 2000)
def _(site: Site) -> Work:
    old = site.lines().splitlines(keepends=True)
    site.write("old", "".join(old))
    site.write("states/new", "".join(line if site.random.random() < 0.5 else site.lines(1) for line in old))
    return site.apply([state("f", "file.managed", name=f"{site.out}/f", source="salt://new")], f"cp {site.home}/old {site.out}/f")


@row("file.directory and file.symlink", 100)
def _(site: Site) -> Work:
    names = site.names()
    made = [state(name, "file.directory", name=f"{site.out}/{name}", mode="750") for name in names]
    return site.apply(made + [state(f"{name}-l", "file.symlink", name=f"{site.out}/{name}.l", target=name) for name in names])


@row("file.directory, files under recurse", 2000)
def _(site: Site) -> Work:
    tree = site.files("out")
    return site.apply([state("d", "file.directory", name=str(tree), user="root", file_mode="640", recurse=["user", "mode"])])


@row("file.recurse, settled files", 300)
def _(site: Site) -> Work:
    site.files("states/tree")
    return site.apply([state("t", "file.recurse", name=str(site.out), source="salt://tree", clean=True)])


@row("file.recurse, new files", 300)
def _(site: Site) -> Work:
    copy = f"cp -r {site.files('states/tree')} {site.out}/t && sync -f {site.out}"
    return site.apply([state("t", "file.recurse", name=f"{site.out}/t", source="salt://tree")], f"rm -rf {site.out}/t", copy)


@row("file.recurse, links", 300)
def _(site: Site) -> Work:
    for name in site.names():
        site.write(f"states/tree/{name}", name).with_suffix(".l").symlink_to(name)
    return site.apply([state("t", "file.recurse", name=str(site.out), source="salt://tree", keep_symlinks=True)])


def removing(function: str) -> Callable[[Site], Work]:
    def build(site: Site) -> Work:
        restore = f"rm -rf {site.out}/t; cp -r {site.files('kept')} {site.out}/t; sync -f {site.out}"
        return site.apply([state("t", function, name=f"{site.out}/t")], restore, f"rm -r {site.out}/t; sync -f {site.out}")

    return build


ROWS.append(Row("file.absent, files", 5000, removing("file.absent")))
ROWS.append(Row("file.tidied, files", 1000, removing("file.tidied")))


@row("file.accumulated", 200)
def _(site: Site) -> Work:
    site.write("states/all.j2", "{{ accumulator.all | join('\\n') }}")
    into = {"name": "all", "filename": f"{site.out}/all", "require_in": [{"file": "all"}]}
    parts = [state(name, "file.accumulated", text=name, **into) for name in site.names()]
    return site.apply([*parts, state("all", "file.managed", name=f"{site.out}/all", source="salt://all.j2", template="jinja")])


@row("archive.extracted, members", 500)
def _(site: Site) -> Work:
    with tarfile.open(site.home / "states/a.tar.gz", "w:gz") as archive:
        archive.add(site.files("kept"), "top")
    unpack = f"tar -C {site.out} -xf {site.home}/states/a.tar.gz && sync -f {site.out}"
    extracted = state("a", "archive.extracted", name=str(site.out), source="salt://a.tar.gz")
    return site.apply([extracted], f"rm -rf {site.out}/top", unpack)


@row("host.present", 200)
def _(site: Site) -> Work:
    return site.each("host.present", lambda _: {"ip": f"10.{site.random.randrange(256)}.{site.random.randrange(256)}.1"})


def public_key(site: Site) -> str:
    return b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + site.random.randbytes(32)).decode()


@row("ssh_auth.present", 100)
def _(site: Site) -> Work:
    common = {"user": "root", "enc": "ssh-ed25519", "config": f"{site.out}/keys"}
    return site.each("ssh_auth.present", lambda name: {"name": public_key(site), "comment": name, **common})


@row("ssh_known_hosts.present", 50)
def _(site: Site) -> Work:
    common = {"enc": "ssh-ed25519", "config": f"{site.out}/known", "hash_known_hosts": False}
    return site.each("ssh_known_hosts.present", lambda _: {"key": public_key(site), **common})


@row("alias.present", 200)
def _(site: Site) -> Work:
    return site.each("alias.present", lambda _: {"target": site.word()})


@row("cron.present", 50)
def _(site: Site) -> Work:
    return site.each("cron.present", lambda name: {"name": f"echo {name}", "minute": site.random.randrange(60)})


@row("environ.setenv", 200)
def _(site: Site) -> Work:
    return site.each("environ.setenv", lambda _: {"value": site.word()})


@row("grains.present", 100)
def _(site: Site) -> Work:
    return site.each("grains.present", lambda _: {"value": site.word()})


@row("user.present and group.present", 20)
def _(site: Site) -> Work:
    names = site.names()
    users = [state(name, "user.present", groups=[f"g{name}"], createhome=False) for name in names]
    return site.apply([state(f"g{name}", "group.present") for name in names] + users)


@row("pkg.installed", 30)
def _(site: Site) -> Work:
    installed = subprocess.check_output(["dpkg-query", "-Wf", "${db:Status-Status} ${Package}\n"], text=True).splitlines()
    names = sorted({line.split()[1] for line in installed if line.startswith("installed ")})
    return site.apply(state(f"p-{name}", "pkg.installed", name=name) for name in site.random.sample(names, site.size))


@row("cmd.run with a guard", 50)
def _(site: Site) -> Work:
    floor = f"for n in $(seq {site.size}); do sh -c 'test -d /'; done"
    return site.each("cmd.run", lambda name: {"name": f"echo {name}", "unless": "test -d /"}, floor=floor)


@row("module.run", 200)
def _(site: Site) -> Work:
    return site.each("module.run", lambda name: {"test.echo": [name]})


@row("requisites, a chain", 500)
def _(site: Site) -> Work:
    names = site.names()
    later = (state(name, "test.nop", watch=[before]) for before, name in pairwise(names))
    return site.apply([state(names[0], "test.nop"), *later])


@row("requisites, each on a whole SLS", 200)
def _(site: Site) -> Work:
    site.write("states/base.sls", "\n".join(state(f"b{name}", "test.nop") for name in site.names()))
    return site.apply(["include: [base]", *(state(name, "test.nop", require=[{"sls": "base"}]) for name in site.names())])


@row("requisites, all on one service", 500)
def _(site: Site) -> Work:
    causes = (state(name, "test.succeed_with_changes", watch_in=["s"], listen_in=[{"test": "s"}]) for name in site.names())
    return site.apply([*causes, state("s", "test.nop")])


@row("names", 500)
def _(site: Site) -> Work:
    return site.apply([state("all", "test.succeed_without_changes", names=site.names())])


@row("includes", 100)
def _(site: Site) -> Work:
    names = site.names()
    site.write("states/map.jinja", "{% set app = salt['grains.filter_by']({'default': {'port': 80}}) %}")
    for name in names:
        site.write(f"states/{name}/init.sls", f"{{% from 'map.jinja' import app %}}\n{name}{{{{ app.port }}}}: test.nop")
    return site.apply(f"include: {json.dumps(names)}")


def rendering(template: str) -> Callable[[Site], Work]:
    """A template over `all`, a dictionary of so many records, that sets `size`."""

    def build(site: Site) -> Work:
        site.write("states/all.json", json.dumps(site.records()))
        return site.apply("{% import_json 'all.json' as all %}" + template + "\nsize{{ size }}: test.nop\n")

    return build


for name, size, template in [
    (
        "text that grows",
        2000,
        "{% set n = namespace(t='') %}{% for k in all %}{% set n.t = n.t ~ 'deny from ' ~ k ~ '\\n' %}{% endfor %}"
        + "{% set size = n.t | length %}",
    ),
    (
        "a list that grows",
        2000,
        "{% set n = namespace(l=[]) %}{% for k in all %}{% set n.l = n.l + [k] %}{% endfor %}{% set size = n.l | length %}",
    ),
    (
        "macros",
        2000,
        "{% macro m(k, v) %}# {{ k | upper }} {{ v.tags | join(',') }}\n{% endmacro %}"
        + "{% for k, v in all.items() %}{{ m(k, v) }}{% endfor %}{% set size = 1 %}",
    ),
    (
        "filters",
        2000,
        "{% set size = all.values() | selectattr('port', 'gt', 9) | map(attribute='port') | unique | sort | list | length %}",
    ),
    ("YAML and back", 1000, "{% set size = (all | yaml ~ '') | load_yaml | length %}"),
    ("merges", 1000, "{% set size = salt['slsutil.merge'](all, all | json | load_json) | length %}"),
    (
        "calls to functions",
        1000,
        "{% for k in all %}{% do salt['pillar.get'](k, salt['grains.get']('os')) %}{% endfor %}{% set size = 1 %}",
    ),
]:
    ROWS.append(Row(f"Jinja, {name}", size, rendering(template)))


@row("pillar.items, records", 1000)
def _(site: Site) -> Work:
    site.pillar("\n".join(f"{name}:\n  port: {it['port']}\n  tags: {it['tags']}" for name, it in site.records().items()))
    return Work(["pillar.items"])


@row("pillar, top rules", 200)
def _(site: Site) -> Work:
    names = site.names()
    site.write("pillar/top.sls", json.dumps({"base": {f"G@kernel:Linux or {name}*": [name] for name in names}}))
    for name in names:
        site.write(f"pillar/{name}.sls", f"apps: {{{name}: 1}}")
    return Work(["pillar.items"])


@row("cp.list_master, files", 2000)
def _(site: Site) -> Work:
    site.files("states/tree")
    return Work(["cp.list_master"])


@row("file.find, files", 2000)
def _(site: Site) -> Work:
    return Work(["file.find", str(site.files("out")), "name=*1", "type=f"], floor=f"find {site.out} -name '*1' -type f")


@row("file.get_hash, megabytes", 10)
def _(site: Site) -> Work:
    (site.out / "f").write_bytes(site.random.randbytes(site.size << 20))
    return Work(["file.get_hash", f"{site.out}/f"], floor=f"openssl sha256 {site.out}/f")


@row("cmd.run, lines of output", 20000)
def _(site: Site) -> Work:
    return Work(["cmd.run", f"cat {site.write('out/f', site.lines())}"])


def fleet_tree(site: Site) -> None:
    """A top file of so many rules, each with an SLS of two states, and ten minions."""
    names = site.names()
    rules = {f"G@kernel:Linux or {name}*": [name] for name in names}
    for root in ("states", "proposed"):
        site.write(f"{root}/top.sls", json.dumps({"base": rules}))
        for name in names:
            file = state(name, "file.managed", name=f"{site.out}/{name}", contents=root if name == names[0] else name)
            site.write(f"{root}/{name}.sls", file + "\n" + state(f"{name}-c", "test.nop", onchanges=[name]))
    site.write("minions.yaml", json.dumps({f"web{number}": {"kernel": "Linux"} for number in range(10)}))


@row("state.highstate, top rules", 100)
def _(site: Site) -> Work:
    fleet_tree(site)
    return Work(["state.highstate"])


@row("state.highstate test=True, top rules", 100)
def _(site: Site) -> Work:
    fleet_tree(site)
    return Work(["state.highstate", "test=True"])


@row("natron check, top rules", 100)
def _(site: Site) -> Work:
    fleet_tree(site)
    return Work(["check", "--grains", f"{site.home}/minions.yaml"], program="natron")


@row("natron impact, top rules", 100)
def _(site: Site) -> Work:
    fleet_tree(site)
    return Work(["impact", "--grains", f"{site.home}/minions.yaml", "--file-root", f"{site.home}/proposed"], program="natron")


@row("natron undo, files", 100)
def _(site: Site) -> Work:
    site.each("file.managed", lambda name: {"name": str(site.write(f"out/{name}", "")), "contents": name})
    return Work(["undo"], f'cd {site.out} && for f in *; do echo old >$f; done; "$CALL" -c "$CONF" state.apply main', "", "natron")


@row("a run that changes a file, runs in the history", 60)
def _(site: Site) -> Work:
    fill = f'for n in $(seq {site.size}); do "$CALL" -c "$CONF" state.single file.managed {site.out}/g contents=$n; done'
    before = f'rm -f {site.out}/f; [ -e {site.out}/g ] || [ -z "$IS_NATRON" ] || {fill}'
    return site.apply([state("f", "file.managed", name=f"{site.out}/f", contents="new")], before)
