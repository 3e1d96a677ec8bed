"""GET requests that go only to addresses that were checked. Importing this imports aiohttp."""

import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from flowrun.core.errors import ToolError
from flowrun.tools.web.access import Url

_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    """Decompressed."""
    truncated: bool = False

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")

    @property
    def redirect(self) -> str:
        return self.header("location") if self.status in (301, 302, 303, 307, 308) else ""


class _Checked(AbstractResolver):
    """Answers from what the guard has passed, and never asks a name server."""

    def __init__(self) -> None:
        self.addresses: dict[tuple[str, int], Sequence[str]] = {}

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        if (host.rstrip("."), port) not in self.addresses:
            raise OSError(f"{host} was not checked")
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self.addresses[host.rstrip("."), port]
        ]

    async def close(self) -> None:
        self.addresses.clear()


class Client:
    """Follows no redirect and uses no proxy, .netrc or stored cookie of the user's."""

    def __init__(self, *, cookies: bool) -> None:
        self._checked = _Checked()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(resolver=self._checked, use_dns_cache=False, limit_per_host=6),
            cookie_jar=aiohttp.CookieJar() if cookies else aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=_SECONDS),
            max_field_size=64 << 10,
            max_line_size=64 << 10,
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def get(
        self, url: Url, addresses: Sequence[str], headers: Mapping[str, str], limit: int
    ) -> Response:
        """Reads at most `limit` bytes, counted after decompression."""
        self._checked.addresses[url.host, url.port] = addresses
        try:
            target = URL(url.href, encoded=True)
            async with self._session.get(target, headers=headers, allow_redirects=False) as response:
                body = bytearray()
                while len(body) <= limit and (chunk := await response.content.read(1 << 16)):
                    body += chunk
                fields = [(str(name), value) for name, value in response.headers.items()]
                return Response(response.status, fields, bytes(body[:limit]), len(body) > limit)
        except TimeoutError:
            cause = f"no whole answer came in {_SECONDS} s"
        except aiohttp.ClientConnectorCertificateError as error:
            cause = f"its certificate is not trusted ({error.certificate_error})"
        except aiohttp.ClientSSLError:
            cause = "the server does not speak TLS there"
        except aiohttp.ClientConnectorError as error:
            cause = (
                "nothing is listening there" if isinstance(error.os_error, ConnectionError) else str(error)
            )
        except (aiohttp.ClientError, ValueError) as error:
            cause = str(error) or type(error).__name__
        raise ToolError(f"cannot open {url.href}: {cause}")
