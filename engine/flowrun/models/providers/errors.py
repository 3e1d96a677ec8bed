"""What a server's error means for the run, whichever provider sent it."""

import re
from collections.abc import Mapping
from typing import Any

from flowrun.core.errors import CallFailed, CallRejected, Suspend
from flowrun.models.base import ContextFull
from flowrun.models.exchange import Transient
from flowrun.models.providers.endpoint import Endpoint
from flowrun.models.providers.headers import retry_after

_QUOTA_CODES = re.compile(
    r"(enforced|contract)_spend_limit_reached|insufficient_quota|billing_hard_limit|all available credits"
)
_QUOTA_WORDS = re.compile(r"credit balance|usage limit", re.I)
_NO_MODEL = re.compile(r"model_not_found|model identifier is invalid|invalid model", re.I)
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

    def meaning(self, model: str, endpoint: Endpoint) -> Exception:
        kind = str(self.error.get("type"))
        status = self.status or _STATUS_OF_TYPE.get(kind, 500)
        words = endpoint.redact(str(self.error.get("message", self.text)))
        said = f"{f'HTTP {status}' if self.status else 'error in the stream'}{': ' if words else ''}{words}"
        advice = self.headers.get("x-should-retry")

        if status == 402 or _QUOTA_CODES.search(self.text) or (status == 400 and _QUOTA_WORDS.search(words)):
            return Suspend(f"the quota for {model} is spent ({said}). Add credit or raise the limit")
        if status in (401, 403):
            check = (
                endpoint.key_variable if endpoint.key else f'the credentials of provider "{endpoint.name}"'
            )
            return Suspend(f"the credentials for {model} were refused ({said}). Check {check}")
        if status == 413 or (status != 429 and _OVERFLOW.search(self.text)):
            return ContextFull(said)
        if status == 404 or (status == 400 and _NO_MODEL.search(self.text)):
            return CallRejected(f'unknown model "{model}": provider "{endpoint.name}" answered {said}')
        if status < 400 or status in (405, 407):
            return Suspend(f'provider "{endpoint.name}" answered {said}. Check its base URL and any proxy')
        if status < 500 and status not in (408, 409, 424, 429) and advice != "true":
            return CallFailed(f"{model} refused the request: {said}")
        if advice == "false":
            return Suspend(f"{model} failed, and asks not to be tried again for now ({said})")
        return Transient(said, throttled=status in (429, 503, 529), wait=retry_after(self.headers))
