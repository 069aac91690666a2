"""Goes through each of SaltGUI's pages in Chromium, on the site that saltgui.case sets up."""

from __future__ import annotations

import json
import subprocess
import sys
import time

from browser import Browser

APP = "https://localhost:8000/"
PATIENCE = 20
PLAY = "\u2bc8"
# What SaltGUI shows for a call that failed, or that has yet to end.
TROUBLE = ["(error)", "(loading)", "loading…"]
# Files that a site may add, and that SaltGUI asks for in case.
OPTIONAL = ["minions.txt", "salt-auth.txt", "salt-motd.", "favicon.ico"]

# The end of each page's address, and what it must show.
PAGES = {
    "#minions": ["web1", "3008.7", "Debian"],
    "#keys": ["web1", "newcomer", "unaccepted"],
    "#grains": ["web1", "Debian"],
    "?minionid=web1#grains-minion": ["role", "storefront"],
    "#pillars": ["web1", "1 pillar"],
    "?minionid=web1#pillars-minion": ["colour", "teal"],
    "#mine": ["web1", "1 function"],
    "?minionid=web1#mine-minion": ["test.echo", "mined"],
    "#beacons": ["web1", "1 beacon"],
    "?minionid=web1#beacons-minion": ["status", "interval", "loadavg"],
    "#schedules": ["web1", "1 schedule"],
    "?minionid=web1#schedules-minion": ["nightly", "test.ping"],
    "#nodegroups": ["shops", "web1"],
    "#jobs": ["state.apply", "test.sleep", "1 running"],
    "?id={highstate}#job": ["state.apply", "opened", "jammed"],
    "#highstate": ["web1", "state.apply"],
    "#orchestrations": ["rollout", "ping the shops"],
    "#templates": ["greet", "Say hello"],
    "#events": ["salt/beacon/web1/status"],
    "#reactors": ["shop/closed", "reopen.sls"],
    "#issues": ["newcomer", "jammed"],
    "#options": ["ops", "Total Requests"],
}

# What is typed into the command box, as a target and a command, and what it must answer.
COMMANDS = [
    ("web1", "test.echo hello", "hello"),
    ("#shops", "grains.get role", "storefront"),
    ("web1", "state.apply test=true", "jammed"),
    ("web1", "sys.doc test.ping", "test.ping"),
    ("web1", "saltutil.running", "test.sleep"),
    ("web1", "schedule.disable_job nightly", "Disabled"),
    ("web1", "beacons.disable_beacon status", "Disabled"),
    ("", "runners.doc.runner", "manage.up"),
    ("", "runners.state.orchestrate rollout", "ping the shops"),
    ("newcomer", "wheel.key.accept", "newcomer"),
]


class Visitor(Browser):
    has_failed = False

    def expect(self, step: str, selector: str, wanted: list[str], excused: list[str] = OPTIONAL) -> None:
        """Waits for an element to show all that is wanted, and notes what it lacks and what the console has."""
        until = time.monotonic() + PATIENCE
        script = {"script": "return document.querySelector(arguments[0])?.innerText ?? ''", "args": [selector]}
        while True:
            text = self.ask("/execute/sync", script).replace("\xa0", " ")
            faults = [f"lacks {own!r}" for own in wanted if own not in text] + [f"shows {own!r}" for own in TROUBLE if own in text]
            if not faults or time.monotonic() > until:
                break
            time.sleep(0.1)
        logged = self.errors()
        faults += [line for line in logged if not any(name in line for name in excused)]
        if faults:
            self.has_failed = True
            print(f"{step}: {'; '.join(faults)}\n    in {text[:600]!r}", flush=True)


def go_through(browser: Visitor) -> None:
    jobs = json.loads(subprocess.check_output(["salt-run", "--out=json", "jobs.list_jobs", "search_function=state.apply"]))
    browser.ask("/url", {"url": APP})
    browser.expect("#login", "#page-login", ["pam"])
    browser.fill("#username", "ops")
    browser.fill("#password", "secret")
    browser.act("#page-login option[value=file]", "click")
    browser.act("#login-button", "click")
    browser.expect("signing in", "#page-minions", ["web1"])
    for page, wanted in PAGES.items():
        browser.ask("/url", {"url": APP + page.format(highstate=min(jobs))})
        browser.ask("/refresh", {})
        if page == "#events":
            browser.expect(page, "#page-events", ["to begin"])
            browser.act(f"//*[@id='page-events']//span[starts-with(text(), '{PLAY}')]", "click")
        browser.expect(page, "#page-" + page.partition("#")[2], wanted)
    browser.ask("/url", {"url": APP + "#minions"})
    browser.act("#button-manual-run", "click")
    for target, command, answer in COMMANDS:
        browser.fill("#target", target)
        browser.fill("#command", command)
        browser.act("#run-command", "click")
        browser.expect(command, "#popup-output", [answer])
    browser.ask("/url", {"url": APP + "#logout"})
    # The page may still be asking after jobs with its old token.
    browser.expect("#logout", "#page-login", ["Logout"], [*OPTIONAL, "Unauthorized"])


def main() -> None:
    with Visitor() as browser:
        go_through(browser)
    sys.exit(browser.has_failed)


if __name__ == "__main__":
    main()
