"""Job ids, and jobs as returners list them."""

from __future__ import annotations

import calendar
import datetime
from collections.abc import Mapping
from typing import Any


def gen_jid(opts: object = None) -> str:
    return datetime.datetime.now(datetime.timezone.utc).strftime("%Y%m%d%H%M%S%f")  # noqa: UP017 (Python 3.9 has no `UTC`)


def is_jid(jid: object) -> bool:
    return isinstance(jid, str) and jid[:20].isdigit() and (len(jid) == 20 or (len(jid) > 21 and jid[20] == "_"))


def jid_to_time(jid: object) -> str:
    text = str(jid)
    if not is_jid(text):
        return ""
    return f"{text[:4]}, {calendar.month_abbr[int(text[4:6])]} {text[6:8]} {text[8:10]}:{text[10:12]}:{text[12:14]}.{text[14:20]}"


def format_job_instance(job: Mapping[str, Any]) -> dict[str, Any]:
    """A job's load, in the words of the `jobs` runner."""
    described = {
        "Function": job.get("fun", "unknown-function"),
        "Arguments": list(job.get("arg", [])),
        "Target": job.get("tgt", "unknown-target"),
        "Target-type": job.get("tgt_type", "list"),
        "User": job.get("user", "root"),
    }
    holders = [own for own in (job, job.get("kwargs") or {}) if "metadata" in own]
    return {**described, "Metadata": holders[0]["metadata"]} if holders else described


def format_jid_instance(jid: object, job: Mapping[str, Any]) -> dict[str, Any]:
    return {**format_job_instance(job), "StartTime": jid_to_time(jid)}


def format_jid_instance_ext(jid: object, job: Mapping[str, Any]) -> dict[str, Any]:
    return {**format_jid_instance(jid, job), "JID": jid}
