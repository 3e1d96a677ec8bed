"""Signs a result, so that it can be kept in a comment that others can edit."""

import base64
import hmac
import json
import lzma
import os
from typing import Any

from job import Job

SHORTEST_KEY = 32
"""Everybody can read a signature, and so try keys against it."""


def signing_key() -> str:
    return os.environ["FLOWRUN_ACTION_KEY"].strip()


def seal(job: Job, result: Any) -> str:
    packed = base64.b64encode(lzma.compress(json.dumps(result).encode())).decode()
    return f"{_signature(job, packed)}:{packed}"


def unseal(job: Job, sealed: str) -> bytes | None:
    """Nothing of it is unpacked unless this gate signed it, for this pull request and this base branch."""
    signature, _, packed = sealed.partition(":")
    if not hmac.compare_digest(signature, _signature(job, packed)):
        return None
    return lzma.decompress(base64.b64decode(packed))


def _signature(job: Job, packed: str) -> str:
    signed = json.dumps(["flowrun result 1", job.repository, job.number, job.base_branch, job.name, packed])
    return hmac.new(signing_key().encode(), signed.encode(), "sha256").hexdigest()
