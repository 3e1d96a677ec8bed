"""A real MCP server that keeps notes in a folder. Usage: mcp_server.py FOLDER [http]"""

import asyncio
import io
import json
import os
import socket
import sys
from pathlib import Path

import PIL.Image
import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.types import ToolAnnotations

folder = Path(sys.argv[1])
server = MCPServer("notes")
reads = server.tool(annotations=ToolAnnotations(read_only_hint=True))


@server.tool()
def add_note(text: str) -> str:
    with (folder / "notes.txt").open("a") as notes:
        notes.write(f"{text}\n")
    return "added"


@reads
def surroundings(context: Context) -> str:
    request = context.request_context.request
    return json.dumps({**os.environ, **(request.headers if request else {})})


@reads
def picture() -> Image:
    saved = io.BytesIO()
    PIL.Image.new("RGB", (4, 4)).save(saved, "PNG")
    return Image(data=saved.getvalue(), format="png")


@reads
def flood() -> str:
    return "x" * 200_000


@reads
def fail() -> str:
    raise ValueError


@reads
async def hang() -> str:
    await asyncio.sleep(3600)


@reads
def die() -> str:
    print("out of luck", file=sys.stderr, flush=True)
    os._exit(1)


with (folder / "starts.txt").open("a") as starts:
    starts.write(f"{os.getpid()}\n")
if sys.argv[2:]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    print("a banner that is not JSON", flush=True)
    server.run()
