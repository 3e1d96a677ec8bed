"""The services that speak chat completions: what each adds to a reply, and what each refuses.

A model's name says which service the double plays. Each rule has its source beside it.
"""

from tests.doubles.claude_wire import pieces
from tests.doubles.request import as_blocks

MESSAGE_FIELDS = {"role", "content", "tool_calls", "tool_call_id"}
EFFORTS = ("low", "medium", "high", "xhigh", "max")
OPENAI_EFFORTS = {"gpt-4.1": (), "gpt-5": EFFORTS[:3], "gpt-5.4": ("none", *EFFORTS[:4])}
"""Newer models have all of ReasoningEffort, in the `openai` package's types/shared/reasoning_effort.py."""


def bare_arrays(schema):
    """OpenAI refuses these even if a tool is not strict: github.com/sigoden/aichat/pull/1049"""
    if schema.get("type") == "array" and "items" not in schema:
        yield "Invalid schema for function: array schema missing items."
    for inner in (*schema.get("properties", {}).values(), schema.get("items")):
        if isinstance(inner, dict):
            yield from bare_arrays(inner)


class Service:
    """A plain server, such as llama.cpp's."""

    message_fields = MESSAGE_FIELDS

    def thoughts(self, seal):
        """The deltas before the answer. `seal` is a text that only this turn has."""
        return []

    def first_call(self, seal):
        """Further fields of a reply's first tool call."""
        return {}

    def usage(self, given, made):
        return {"prompt_tokens": given, "completion_tokens": made, "total_tokens": given + made}

    def error(self, error):
        code = "insufficient_quota" if error.code == "enforced_spend_limit_reached" else error.code
        return {"error": {"message": error.message, "type": error.type, "code": code}}

    def violations(self, request):
        if "reasoning_effort" in request.body:
            yield "Unsupported parameter: 'reasoning_effort' is not supported with this model"


class OpenAi(Service):
    def violations(self, request):
        body, model = request.body, request.model
        # github.com/pipecat-ai/pipecat/issues/4043. Since 5.6, reasoning is on unless it is turned off:
        # github.com/laurent22/joplin/pull/16451
        by_default = "none" if model == "gpt-5.4" else "medium"
        reasons = body.get("reasoning_effort", by_default) != "none"
        if reasons and "tools" in body and model not in ("gpt-4.1", "gpt-5"):
            yield (
                f"Function tools with reasoning_effort are not supported for {model} in "
                "/v1/chat/completions. To use function tools, use /v1/responses or set "
                "reasoning_effort to 'none'."
            )
        for tool in body.get("tools", ()):
            yield from bare_arrays(tool["function"]["parameters"])
        yield from refused_effort(model, "reasoning_effort", body.get("reasoning_effort"))
        # The `openai` package's docs of max_tokens, in types/chat/completion_create_params.py
        if "max_tokens" in body and model != "gpt-4.1":
            yield (
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead."
            )


class Gemini(Service):
    def first_call(self, seal):
        # github.com/earendil-works/pi/pull/3234
        return {"extra_content": {"google": {"thought_signature": seal}}}

    def usage(self, given, made):
        # Thinking is billed, but shows only in the total: github.com/Clarifai/clarifai-python/pull/978
        return {**super().usage(given, made), "completion_tokens": made // 2}

    def error(self, error):
        # github.com/google-gemini/gemini-cli/issues/11916
        full = "The input token count (218152) exceeds the maximum number of tokens allowed (65536)."
        return [{"error": {**super().error(error)["error"], "message": _reworded(error, full)}}]

    def violations(self, request):
        # Only the first call of a reply has one: github.com/intrafind/ihub-apps/pull/2240
        for message, seal in _replies(request):
            first = message.get("tool_calls", ())[:1]
            if first and first[0].get("extra_content") != self.first_call(seal)["extra_content"]:
                yield "Function call is missing a thought_signature in functionCall parts."


class DeepSeek(Service):
    message_fields = MESSAGE_FIELDS | {"reasoning_content"}

    def thoughts(self, seal):
        return [{"reasoning_content": piece} for piece in pieces(seal, 7)]

    def violations(self, request):
        # api-docs.deepseek.com/guides/thinking_mode, as github.com/earendil-works/pi/issues/3636 reports it.
        # A turn that had none needs an empty one: github.com/SillyTavern/SillyTavern/pull/5545
        for message, seal in _replies(request):
            if "tool_calls" in message and message.get("reasoning_content") not in (seal, ""):
                yield "The `reasoning_content` in the thinking mode must be passed back to the API."
        # Its users report both errors, and cite these pages. It has only json_object:
        # api-docs.deepseek.com/guides/json_mode
        if "response_format" in request.body:
            yield "This response_format type is unavailable now"
        # A message's content is text: api-docs.deepseek.com/api/create-chat-completion
        for index, message in enumerate(request.body["messages"]):
            if any(part["type"] == "image_url" for part in as_blocks(message.get("content") or [])):
                yield f"messages[{index}]: unknown variant `image_url`, expected `text`"


class XAi(Service):
    def usage(self, given, made):
        # github.com/UKGovernmentBEIS/inspect_ai/issues/5528
        apart = {"completion_tokens": made // 2, "completion_tokens_details": {"reasoning_tokens": made // 2}}
        return super().usage(given, made) | apart

    def error(self, error):
        # packages/ai/src/utils/overflow.ts, in github.com/earendil-works/pi
        full = "This model's maximum prompt length is 131072 but the request contains 537812 tokens."
        # github.com/continuedev/continue/issues/10373
        spent = "Your team has either used all available credits or reached its monthly spending limit."
        return {"code": error.type, "error": spent if error.code else _reworded(error, full)}

    def violations(self, request):
        # Only some of its models have it: github.com/BerriAI/litellm/pull/16265
        if "reasoning_effort" in request.body:
            yield f"Model {request.model} does not support parameter reasoningEffort."


class OpenRouter(Service):
    message_fields = MESSAGE_FIELDS | {"reasoning", "reasoning_details"}
    _TEXT = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    _HIDDEN = [{"type": "reasoning.encrypted", "index": 1, "data": data} for data in ("one", "two")]

    def thoughts(self, seal):
        # A block comes in pieces, and its signature last: github.com/agno-agi/agno/issues/8794
        parts = [{**self._TEXT, "text": piece, "signature": ""} for piece in pieces(seal, 7)]
        parts += [{**self._TEXT, "signature": seal}, *self._HIDDEN]
        return [{"reasoning": part.get("text"), "reasoning_details": [part]} for part in parts]

    def violations(self, request):
        for message, seal in _replies(request):
            whole = [{**self._TEXT, "text": seal, "signature": seal}, *self._HIDDEN]
            if message.get("reasoning_details") != whole:
                yield "messages.1.content.0: Invalid `signature` in `thinking` block"


class Ollama(Service):
    # Message, Delta and thinkFromReasoningEffort in openai/openai.go, of github.com/ollama/ollama
    message_fields = MESSAGE_FIELDS | {"reasoning"}

    def thoughts(self, seal):
        return [{"reasoning": piece} for piece in pieces(seal, 7)]

    def violations(self, request):
        return iter(())


class Strict(Service):
    """Sends a field that it will not take back."""

    # As a gateway may, in front of Cerebras: github.com/vercel/ai/issues/15042
    def thoughts(self, seal):
        return [{"reasoning_content": seal}]


_SERVICES = {
    "gpt-": OpenAi(),
    "gemini-": Gemini(),
    "deepseek-": DeepSeek(),
    "grok-": XAi(),
    "anthropic/": OpenRouter(),
    "qwen3": Ollama(),
    "strict-": Strict(),
}


def service_of(model):
    return next((service for start, service in _SERVICES.items() if model.startswith(start)), Service())


def refused_effort(model, field, effort):
    """The two refusals of OpenAI's models, in both of its APIs."""
    levels = OPENAI_EFFORTS.get(model, ("none", *EFFORTS))
    if effort and not levels:
        yield f"Unsupported parameter: '{field}' is not supported with this model."
    elif effort and effort not in levels:
        yield f"Unsupported value: '{effort}' is not supported with the '{model}' model."


def _replies(request):
    said = [message for message in request.body["messages"] if message["role"] == "assistant"]
    return [(message, request.seal(turn)) for turn, message in enumerate(said)]


def _reworded(error, full):
    """`overflow()` has Anthropic's words."""
    return full if error.message.startswith("prompt is too long") else error.message
