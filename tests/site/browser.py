"""Chromium, through WebDriver."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.request
from typing import Any, Self

DRIVER_PORT = 9515


class Browser:
    def __enter__(self) -> Self:
        self.driver = subprocess.Popen(["chromedriver", f"--port={DRIVER_PORT}"], stdout=subprocess.PIPE, text=True)
        next(line for line in self.driver.stdout or [] if "started successfully" in line)
        flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        flags += ["--window-size=1600,1200", *["--no-sandbox"] * (os.geteuid() == 0)]
        wanted = {"acceptInsecureCerts": True, "goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}}
        self.address = f"http://127.0.0.1:{DRIVER_PORT}/session"
        self.address += "/" + self.ask("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]
        return self

    def __exit__(self, *_: object) -> None:
        try:
            urllib.request.urlopen(urllib.request.Request(self.address, method="DELETE"), timeout=30).close()
        finally:
            self.driver.terminate()
            self.driver.wait()

    def ask(self, path: str, body: object) -> Any:
        try:
            with urllib.request.urlopen(self.address + path, json.dumps(body).encode(), timeout=300) as answer:
                return json.load(answer)["value"]
        except urllib.error.HTTPError as refusal:
            sys.exit(f"{path} {str(body)[:200]}: {json.load(refusal)['value']['message']}")

    def script(self, body: str, *arguments: object) -> Any:
        return self.ask("/execute/sync", {"script": body, "args": arguments})

    def devtools(self, command: str, **parameters: object) -> Any:
        return self.ask("/goog/cdp/execute", {"cmd": command, "params": parameters})

    def act(self, selector: str, action: str, keys: str = "") -> None:
        using = "xpath" if selector[0] == "/" else "css selector"
        (element,) = self.ask("/element", {"using": using, "value": selector}).values()
        self.ask(f"/element/{element}/{action}", {"text": keys} if keys else {})

    def fill(self, selector: str, text: str) -> None:
        self.act(selector, "clear")
        if text:
            self.act(selector, "value", text)

    def comes_true(self, condition: str, *arguments: object, seconds: float = 30) -> bool:
        deadline = time.monotonic() + seconds
        while not self.script(f"return !!({condition})", *arguments):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

    def errors(self) -> list[str]:
        """What has been logged since this was last asked."""
        return [entry["message"] for entry in self.ask("/se/log", {"type": "browser"})]
