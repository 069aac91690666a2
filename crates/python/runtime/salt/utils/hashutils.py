"""Digests and base64."""

from __future__ import annotations

import base64
import functools
import hashlib

from _natron import shared

from salt.utils.stringutils import to_bytes

hmac_signature, hmac_compute, random_hash = map(shared.jinja_filter, ("hmac", "hmac_compute", "random_hash"))


def _digest(form: str, instr: str | bytes) -> str:
    return hashlib.new(form, to_bytes(instr)).hexdigest()


md5_digest, sha1_digest, sha256_digest, sha512_digest = (
    functools.partial(_digest, form) for form in ("md5", "sha1", "sha256", "sha512")
)


def get_hash(path: str, form: str = "sha256", chunk_size: int = 65536) -> str:
    digest = hashlib.new(form)
    with open(path, "rb") as file:
        while chunk := file.read(chunk_size):
            digest.update(chunk)
    return digest.hexdigest()


def base64_b64encode(instr: str | bytes) -> str:
    return base64.b64encode(to_bytes(instr)).decode()


def base64_b64decode(instr: str | bytes) -> str | bytes:
    decoded = base64.b64decode(instr)
    try:
        return decoded.decode()
    except UnicodeDecodeError:
        return decoded
