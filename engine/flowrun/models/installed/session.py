"""One agent's conversation with an installed program, as a back end that gives one reply at a time.

The program makes the requests, with its own login, and waits whenever the model calls a tool. flowrun's loop
runs the tool and hands over the result with its next request. The record is the only copy of the
conversation: a program that is not in step with it is stopped, and a new one is given the whole of it.
"""

import asyncio
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import ClassVar

from flowrun.core.errors import QuotaSpent, Suspend, Unavailable
from flowrun.core.messages import Block, Message, Reply, Request
from flowrun.core.text import shorten
from flowrun.definitions.providers import Provider
from flowrun.models.blocks import input_object
from flowrun.models.exchange import Backend, Exchange, Transient
from flowrun.models.installed.process import ProgramEnded, ProgramProcess
from flowrun.models.providers.endpoint import Endpoint
from flowrun.models.providers.errors import ServerError


class ProgramSession(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    tested_with: ClassVar[str]
    login: ClassVar[str]
    """The command by which the user signs in."""

    def __init__(self, command: str, model: str, folder: Path) -> None:
        """`folder` is this session's alone."""
        self.served_by: str | None = None
        """The id of the model that answers, once the program has told it."""
        self._command = os.path.abspath(command)
        self._model = model
        # The program must find no project's configuration, and it tells the model where it runs.
        self._folder = folder / "not-the-working-folder"
        self._running: ProgramProcess | None = None
        self._asked: Request | None = None
        self._results: dict[str, Block] = {}
        self._waiting: dict[str, Callable[[Block], None]] = {}
        self._owed: dict[str, str] = {}
        """The text of each result that the model must be shown before it replies."""
        self._shown: dict[str, str] = {}
        self._unsaid: list[Block] = []

    @abstractmethod
    async def _start(self, exchange: Exchange) -> None:
        """Starts the program, checks its tools, and only then gives it the conversation."""

    @abstractmethod
    async def _reply(self, exchange: Exchange) -> Reply:
        """Deals with what the program says, until the model has made one whole reply."""

    @abstractmethod
    def searcher(self) -> Backend:
        """What takes the request of the WebSearch tool. Raises CallFailed if nothing can."""

    @property
    def _process(self) -> ProgramProcess:
        assert self._running
        return self._running

    async def send(self, exchange: Exchange) -> Reply:
        pings = asyncio.create_task(self._keep_pinging(exchange))
        news = self._news(exchange.request)
        self._asked = None
        try:
            if news is None:
                await self._restart(exchange)
            else:
                self._hand_over(news)
            reply = await self._reply(exchange)
        except BaseException as error:
            await self.close()
            raise self._meaning(error, exchange.request.model) from None
        finally:
            pings.cancel()
        self._asked = exchange.request.model_copy(update={"messages": list(exchange.request.messages)})
        return reply

    async def close(self) -> None:
        running, self._running = self._running, None
        if running:
            await running.stop()

    async def _keep_pinging(self, exchange: Exchange) -> None:
        """Neither program passes on a server's pings, and each has its own watch for a dead stream.

        But Codex tells of a broken stream only once the calls in it are answered, so that must stall.
        """
        while True:
            if not self._waiting:
                exchange.ping()
            await asyncio.sleep(0.25)

    def _news(self, request: Request) -> list[Block] | None:
        """What flowrun has added since the last reply. None unless the program has all the rest."""
        if not self._asked or request.tools != self._asked.tools:
            return None
        known, now = _blocks(self._asked), _blocks(request)
        news = [block for role, block in now[len(known) :] if role == "user"]
        return news if news and now[: len(known)] == known else None

    async def _restart(self, exchange: Exchange) -> None:
        await self.close()
        self._results, self._waiting, self._owed, self._shown, self._unsaid = {}, {}, {}, {}, []
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            await self._start(exchange)
        except (ProgramEnded, OSError) as error:
            raise Suspend(
                f"{self.title} did not start: {error}\nflowrun was tested with version {self.tested_with}"
            ) from None

    def _hand_over(self, news: list[Block]) -> None:
        results = [{**one, "content": parts(one)} for one in news if one["type"] == "tool_result"]
        self._unsaid = [block for block in news if block["type"] == "text"]
        self._owed = {
            one["tool_use_id"]: text_of(one["content"]) for one in results if not one.get("is_error")
        }
        if results:
            # While its tools run, a program takes no other words.
            results[-1]["content"] += self._unsaid
            self._unsaid = []
        self._results = {one["tool_use_id"]: one for one in results}
        self._answer_calls()

    def _called(self, use: str, answer: Callable[[Block], None]) -> None:
        self._waiting[use] = answer
        self._answer_calls()

    def _answer_calls(self) -> None:
        for use in self._waiting.keys() & self._results.keys():
            self._waiting.pop(use)(self._results.pop(use))

    def _reply_began(self) -> None:
        """Evidence rests on what the record says that an agent saw, so the model must have seen just that."""
        owed, shown = self._owed, self._shown
        self._results, self._owed, self._shown, self._unsaid = {}, {}, {}, []
        if any(text.strip() not in shown.get(use, "") for use, text in owed.items()):
            raise Transient(f"{self.title} did not show the model a tool's whole result")

    def _check_tools(self, found: Collection[str], ours: Collection[str]) -> None:
        if others := sorted({*found} - {*ours}):
            raise self._unconfined(f"offers the model tools that are not flowrun's: {', '.join(others)}")
        if missing := sorted({*ours} - {*found}):
            raise self._unconfined(f"does not offer the model these tools: {', '.join(missing)}")

    def _unconfined(self, what: str) -> Unavailable:
        return Unavailable(
            f"{self.title} {shorten(what, 300)}. It was stopped, since the agent's policy would not hold. "
            "Look for a setting or variable of yours that changes its tools. "
            f"flowrun was tested with version {self.tested_with}"
        )

    def _signed_out(self) -> Suspend:
        return Suspend(f"{self.title} is not signed in, or its login was refused. Sign in with: {self.login}")

    def _plan_spent(self, resets_at: float | None, words: str) -> Suspend:
        when = (
            f"It resets at {time.strftime('%Y-%m-%d %H:%M %Z', time.localtime(resets_at))}"
            if resets_at
            else ""
        )
        return QuotaSpent(
            f"your {self.title} plan has reached its limit",
            advice=when or shorten(words, 300),
            resets_at=resets_at,
        )

    def _meaning(self, error: BaseException, model: str) -> BaseException:
        if isinstance(error, ServerError):
            server = Endpoint(
                name=self.title, type="anthropic", config=Provider(), key_variable=None, key=None
            )
            return error.meaning(model, server)
        if isinstance(error, ProgramEnded):
            return Transient(f"{self.title} ended: {error}")
        if isinstance(error, LookupError | TypeError | ValueError | AttributeError):
            return Suspend(
                f"flowrun did not understand {self.title} ({error!r}). "
                f"It was tested with version {self.tested_with}"
            )
        return error


def parts(result: Block) -> list[Block]:
    """A tool result's texts and images."""
    content = result.get("content", [])
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def text_of(content: list[Block]) -> str:
    return "".join(part.get("text", "") for part in content)


def conversation(request: Request, names: Mapping[str, str]) -> list[Message]:
    """The messages, as a new process can take them. `names` are the tools' own there.

    Reasoning is left out: it is bound to the very request that it answered, which cannot be made again.
    """
    return [
        Message(
            role=message.role,
            content=[
                {**block, "name": names.get(block["name"], block["name"]), "input": input_object(block)}
                if block["type"] == "tool_use"
                else block
                for block in message.content
                if block["type"] in ("text", "tool_use", "tool_result")
            ],
        )
        for message in request.messages
    ]


def _blocks(request: Request) -> list[tuple[str, Block]]:
    return [(message.role, block) for message in request.messages for block in message.content]
