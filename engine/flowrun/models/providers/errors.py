"""What a server's error means for the run, whichever provider sent it."""

import re
import time
from collections.abc import Mapping
from typing import Any

from flowrun.core.errors import CallFailed, CallRejected, QuotaSpent, Suspend
from flowrun.models.base import ContextFull
from flowrun.models.exchange import Transient
from flowrun.models.providers.endpoint import Endpoint
from flowrun.models.providers.headers import retry_after

_QUOTA_CODES = re.compile(
    r"(enforced|contract)_spend_limit_reached|insufficient_quota|billing_hard_limit|all available credits"
)
_QUOTA_WORDS = re.compile(r"credit balance|usage limit", re.I)
_NO_MODEL = re.compile(
    r"model_not_found|model identifier is invalid|invalid model|model \S+ does not exist"
    r"|on-demand throughput isn.t supported",
    re.I,
)
# These come as a 400 or a 404, yet are no fault of the request, so every agent would get the same.
_BAD_KEY = re.compile(
    r"api.?key (is )?(not valid|invalid|expired|has expired)|(incorrect|invalid) api.?key", re.I
)
_WORKSPACE = re.compile(r"anthropic-workspace-id|^workspace \S+ not found", re.I)
_ACCOUNT = re.compile(
    r"\b(this|your) (organi[sz]ation|account|workspace|subscription|credential|api key)\b"
    r"|identity verification|data retention|unsupported countr|location is not supported"
    r"|terms (of service|acceptance)|consumer terms",
    re.I,
)
# One about a part of the request may quote any words, and an account may lack search and serve all else.
_ONE_REQUEST = re.compile(r"\b(messages|tools|system|input)(\.|\[|', )\d|web.?search", re.I)
_OVERFLOW = re.compile(
    r"(prompt|input) is too long|exceed_context_size|context_length_exceeded|maximum context length"
    r"|exceeds? (the )?(\w+ )?context (limit|window|size)|context size has been exceeded"
    r"|input token count.{0,20} exceeds the maximum|maximum prompt length is"
    r"|reduce the length of the messages",
    re.I,
)
# An error in the middle of a stream has a type, but the status was 200.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "exceed_context_size_error": 400,
    "validationException": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "throttlingException": 429,
    "overloaded_error": 529,
}


class ServerError(Exception):
    """An error as the server sent it: in place of a reply, or inside one (status None)."""

    def __init__(
        self, body: Any, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        self.status = status
        self.headers = headers or {}
        error = body[0] if isinstance(body, list) and body else body
        error = error.get("error", error) if isinstance(error, dict) else error
        self.error: dict[str, Any] = error if isinstance(error, dict) else {"message": error or ""}
        self.text = str(body)
        self.message = str(self.error.get("message", self.text))

    @property
    def is_overflow(self) -> bool:
        return bool(_OVERFLOW.search(self.text))

    def meaning(self, model: str, endpoint: Endpoint) -> Exception:
        kind = str(self.error.get("type"))
        status = self.status or _STATUS_OF_TYPE.get(kind, 500)
        words = endpoint.redact(self.message)
        said = f"{f'HTTP {status}' if self.status else 'error in the stream'}{': ' if words else ''}{words}"
        advice = self.headers.get("x-should-retry")
        general = words if status in (400, 404) and not _ONE_REQUEST.search(self.text) else ""

        if status == 402 or _QUOTA_CODES.search(self.text) or (status == 400 and _QUOTA_WORDS.search(words)):
            wait = retry_after(self.headers)
            return QuotaSpent(
                f"the quota for {model} is spent ({said})",
                advice="Add credit or raise the limit",
                resets_at=time.time() + wait if wait else None,
            )
        if _WORKSPACE.search(general):
            return Suspend(
                f"the key for {model} needs a workspace that it may use ({said}). "
                f"Set {endpoint.workspace_setting} to that workspace's id"
            )
        if status in (401, 403) or _BAD_KEY.search(general):
            check = (
                endpoint.key_variable if endpoint.key else f'the credentials of provider "{endpoint.name}"'
            )
            return Suspend(f"the credentials for {model} were refused ({said}). Check {check}")
        if status == 413 or (status != 429 and self.is_overflow):
            return ContextFull(said)
        no_model = status in (400, 404) and _NO_MODEL.search(self.text)
        if _ACCOUNT.search(general) and not no_model:
            return Suspend(
                f'your account with provider "{endpoint.name}" cannot use {model} ({said}). '
                "Settle that with the provider, or choose another model with --model"
            )
        if status == 404 or no_model:
            return CallRejected(f'unknown model "{model}": provider "{endpoint.name}" answered {said}')
        if status < 400 or status in (405, 407):
            return Suspend(f'provider "{endpoint.name}" answered {said}. Check its base URL and any proxy')
        if status < 500 and status not in (408, 409, 424, 429) and advice != "true":
            return CallFailed(f"{model} refused the request: {said}")
        if advice == "false":
            return Suspend(f"{model} failed, and asks not to be tried again for now ({said})")
        return Transient(said, throttled=status in (429, 503, 529), wait=retry_after(self.headers))
