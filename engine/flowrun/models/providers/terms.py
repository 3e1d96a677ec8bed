"""The terms on which a server of OpenAI's kind takes a request.

No list says what such a server's models take, and a gateway may call them anything. So a request asks for
all that it wants, and gives up each thing that a refusal names. A refusal costs nothing.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from flowrun.core.messages import Block, Message, Request
from flowrun.models.blocks import echo_of
from flowrun.models.names import split
from flowrun.models.providers.chat_request import chat_body
from flowrun.models.providers.errors import ServerError
from flowrun.models.providers.responses_request import responses_body

_EFFORT = r"reasoning.?effort|'param': 'reasoning|support thinking|(think|reasoning) value|'(xhigh|max)'"
# What can be given up, and the words that ask for it. The first that changes the request is taken.
_WORDS = {
    "chat": r"/responses\b|responses api|chatCompletion operation does not work",
    "include": r"encrypted content is not supported|'include'",
    "reasoning items": r"encrypted.content|\bitem\b.*\brs_",
    **dict.fromkeys(("max", "xhigh", "high", "medium", "low"), _EFFORT),
    "reasoning": r"reasoning_effort to 'none'",
    "max_tokens": r"max_completion_tokens",
    "stream_options": r"stream_options",
    "turns without reasoning": r"reasoning_content.*passed back|missing .reasoning_content",
    "arrays without items": r"missing items|items: missing field",
    "format": r"response_format|text\.format|json_schema",
    "images": r"image",
}
# These may be the fault of one conversation, and so say nothing about the next request.
_PASSING = frozenset({"reasoning items", "format", "images"})
_LOWER = {"max": ("xhigh", "high"), "xhigh": ("high",)}
_NO_IMAGE = {"type": "text", "text": "(An image is left out, since the model's server refused it.)"}


@dataclass(frozen=True, kw_only=True)
class Terms:
    request: Request
    limit: int | None
    """The longest reply."""
    refused: frozenset[str]
    """Keys of _WORDS, "responses", and the fields that the server sends but will not take back."""

    @property
    def on_responses(self) -> bool:
        return "chat" in self.refused and "responses" not in self.refused

    @property
    def lasting(self) -> frozenset[str]:
        return self.refused - _PASSING

    @property
    def effort(self) -> str | None:
        if "reasoning" in self.refused:
            return "none"
        wanted = self.request.effort
        levels = (wanted, *_LOWER.get(wanted, ())) if wanted else ()
        return next((level for level in levels if level not in self.refused), None)

    def body(self) -> dict[str, Any]:
        request, refused = self.request, self.refused
        if "format" in refused:
            request = request.model_copy(update={"json_schema": None})
        if "images" in refused:
            messages = [Message(role=one.role, content=_imageless(one.content)) for one in request.messages]
            request = request.model_copy(update={"messages": messages})
        if "arrays without items" in refused:
            tools = [
                one.model_copy(update={"input_schema": _with_items(one.input_schema)})
                for one in request.tools
            ]
            request = request.model_copy(update={"tools": tools})
        build = responses_body if self.on_responses else chat_body
        body = build(request, effort=self.effort, limit=self.limit, refused=refused)
        return {"model": split(request.model)[1], "stream": True, **body}

    def without(self, thing: str) -> "Terms":
        return replace(self, refused=self.refused | {thing})

    def after(self, error: ServerError) -> "Terms | None":
        """The terms to try next, if the refusal names something that this request can do without."""
        blocks = (block for message in self.request.messages for block in message.content)
        fields = {field for block in blocks for field in echo_of(block, "chat")}
        words = _WORDS | {f"field {field}": rf"\b{re.escape(field)}\b" for field in sorted(fields)}
        if error.status not in (400, 422):
            # A page that says "not found" may hold any word.
            words = {"chat": words["chat"]}
        named = (self.without(thing) for thing in words if re.search(words[thing], error.text, re.I))
        return next((terms for terms in named if terms.body() != self.body()), None)

    def warnings(self) -> Iterator[str]:
        model, wanted, effort = self.request.model, self.request.effort, self.effort
        if effort == "none":
            yield f"{model} runs without reasoning, since its server refused the Responses API"
        elif effort != wanted:
            outcome = f'at "{effort}"' if effort else "at its own default"
            yield f'{model} does not take effort "{wanted}", so it runs {outcome}'
        if "images" in self.refused:
            yield f"{model} refused an image, so an agent goes on without its images"
        if "reasoning items" in self.refused:
            yield f"{model} refused its own earlier reasoning, so an agent goes on without it"


def _with_items(part: Any) -> Any:
    """The same schema, in which an array of anything says so."""
    if isinstance(part, list):
        return [_with_items(one) for one in part]
    if not isinstance(part, dict):
        return part
    kinds = part.get("type")
    anything: dict[str, Any] = (
        {"items": {}} if "array" in (kinds if isinstance(kinds, list) else [kinds]) else {}
    )
    return anything | {key: _with_items(one) for key, one in part.items()}


def _imageless(content: list[Block]) -> list[Block]:
    return [
        _NO_IMAGE
        if block["type"] == "image"
        else {**block, "content": _imageless(block["content"])}
        if isinstance(block.get("content"), list)
        else block
        for block in content
    ]
