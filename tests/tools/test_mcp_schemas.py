"""Schemas that MCP allows and the models' APIs refuse."""

import json
import sys

import pytest

from tests.doubles.messages_api import in_turn, text, tool

SERVER = """
import json, sys
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, Tool

class Server(MCPServer):
    async def list_tools(self):
        return [Tool(name=name, input_schema=schema) for name, schema in json.loads(sys.argv[1]).items()]

    async def call_tool(self, name, arguments, *_, **__):
        return CallToolResult(content=[TextContent(type="text", text=json.dumps(arguments))])

Server("odd").run()
"""
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def of(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def run_with(flow, schemas, *flags):
    schemas = {name: {"type": "object", **schema} for name, schema in schemas.items()}
    entry = {"command": sys.executable, "args": ["-c", SERVER, json.dumps(schemas)]}
    flow.write(".mcp.json", json.dumps({"mcpServers": {"odd": entry}}))
    out = flow.run("return [await agent('a'), await agent('b')]", "--allow", "mcp=odd", *flags)
    offered = flow.api.requests[0].conversation["tools"]
    prefix = "mcp__odd__"
    return out, {one["name"][len(prefix) :]: one["input_schema"] for one in offered if prefix in one["name"]}


@pytest.mark.slow
def test_a_tool_whose_parameter_the_api_refuses_is_left_out_with_a_warning(flow):
    out, offered = run_with(
        flow,
        {
            "query": of(**{"$filter": TEXT}),
            "long": of(**{"x" * 65: TEXT}),
            "in_a_branch": {"oneOf": [of(**{"ids[]": TEXT})]},
            "dangling": {"oneOf": [{"$ref": "#/$defs/none"}]},
            "nested": of(**{"a.b-c": of(**{"$top": NUMBER})}),
        },
    )

    assert (out.result, list(offered)) == (["ok", "ok"], ["nested"])
    warnings = flow.show()["log"]
    assert (len(warnings), out.stderr.count("$filter")) == (4, 1)
    assert all(word in str(warnings[0]) for word in ('"query"', '"odd"', "$filter"))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["sonnet", "openai/gpt-5"])
def test_a_tool_keeps_the_parameters_of_all_its_branches(flow, monkeypatch, model):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{flow.api.url}/v1")
    by_id, by_name = of("kind", "id", kind={"const": 1}, id=NUMBER), of("kind", kind={"const": 2}, name=TEXT)
    named = {"$defs": {"a": by_id, "b": {"allOf": [by_name, {"$ref": "#/$defs/b"}]}}}
    either = of("kind", kind={"anyOf": [{"const": 1}, {"const": 2}]}, id=NUMBER, name=TEXT)
    flow.api.reply = in_turn(tool("mcp__odd__one", kind=1, id=7), text("ok"))

    out, offered = run_with(
        flow,
        {
            "one": {"oneOf": [by_id, by_name]},
            "referred": {**named, "anyOf": [{"$ref": "#/$defs/a"}, {"$ref": "#/$defs/b"}]},
            "all": {**of("id", id=NUMBER), "allOf": [of("name", name=TEXT), True]},
            "narrowed": {**of(id=NUMBER), "anyOf": [{"required": ["id"]}, of(id={"const": 0})]},
        },
        *("--model", model),
    )

    assert offered == {
        "one": either,
        "referred": either | named,
        "all": of("id", "name", id=NUMBER, name=TEXT),
        "narrowed": of(id=NUMBER),
    }
    assert (out.code, json.loads(flow.api.requests[1].tool_results[0].text)) == (0, {"kind": 1, "id": 7})
