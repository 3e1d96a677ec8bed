"""Which URLs an agent may open, and at which addresses."""

import asyncio
import socket
from dataclasses import dataclass

from flowrun.core.errors import Refused, ToolError
from flowrun.core.text import shorten, well_formed
from flowrun.policy.addresses import is_public
from flowrun.policy.grants import Grant
from flowrun.policy.policy import Policy
from flowrun.tools.base import ToolContext

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]", "0.0.0.0")


@dataclass(frozen=True, slots=True)
class Url:
    """Spelled as a browser would, so that the host that is checked is the host that is reached."""

    href: str
    """Without its fragment."""
    host: str
    """An IPv6 address is in brackets."""
    port: int
    fragment: str

    @classmethod
    def parse(cls, text: str, base: str | None = None) -> "Url":
        import ada_url

        try:
            url = ada_url.URL(well_formed(text), base)
        except ValueError:
            url = None
        if url is None or url.protocol not in ("http:", "https:"):
            raise ToolError(f'cannot open "{shorten(text, 200)}": give a whole http:// or https:// URL')
        port = int(url.port or (443 if url.protocol == "https:" else 80))
        return cls(url.href.partition("#")[0], url.hostname.rstrip("."), port, url.hash)

    @property
    def grant(self) -> Grant:
        """The narrowest grant that covers it."""
        return Grant("web", f"{self.host}:{self.port}")


def missing_grant(url: Url, policy: Policy) -> Grant | None:
    """The grant to ask for before `url` is opened, if any. Raises Refused if a rule forbids it."""
    policy.check_url(url.href)
    if policy.decide(url.grant) == "allow":
        return None
    whole_host = Grant("web", url.host)
    # Where the user or the workflow spoke of this one port, the port decides.
    return whole_host if policy.decide(whole_host) == policy.decide(url.grant) else url.grant


async def admit(url: Url, context: ToolContext) -> None:
    """Comes before the name is looked up, since a name alone can carry a secret out."""
    if grant := missing_grant(url, context.policy):
        await context.require(grant, f"open {shorten(url.href, 200)}")


async def addresses_of(url: Url, policy: Policy) -> list[str]:
    """Where `url` may be reached. Connect to these: a second look-up could give others."""
    name = url.host.strip("[]")
    try:
        found = await asyncio.get_running_loop().getaddrinfo(name, url.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise ToolError(f"cannot open {url.href}: the host {url.host} was not found") from None
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    named = any(held.includes(url.grant) and "*" not in str(held) for held in policy.held("web"))
    if not named and not all(map(is_public, addresses)):
        grant = Grant("web", url.host)
        raise Refused(
            f"cannot open {url.href}: {url.host} is a private address, which takes --allow {grant}",
            grant=str(grant),
        )
    return addresses
