from tests.doubles.messages_api import error, result, text, tool
from tests.doubles.replies import blocks

ASKING = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "tax rate"}}
DIGEST = {"type": "text", "text": "The rate is eight per cent."}


def answered(content):
    return {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": content}


FOUND = answered(
    [
        {
            "type": "web_search_result",
            "url": f"https://{host}/",
            "title": host.upper(),
            "encrypted_content": "x",
        }
        for host in ("one.test", "two.test")
    ]
)


def search(flow, replies, *flags, **arguments):
    """What an agent is told of its search, and the requests that the tool made."""
    told, made = [], []

    def reply(request):
        if request.tools == ["web_search"]:
            made.append(request)
            return replies[len(made) - 1]
        told.extend(request.tool_results)
        return text("done") if request.turn else tool("WebSearch", query="tax rate", **arguments)

    flow.api.reply = reply
    assert flow.run("return await agent('search')", "--allow", "web", *flags).code == 0
    return told[0], made


def test_a_search_is_a_request_of_its_own_that_goes_on_after_a_pause(flow):
    replies = [blocks(ASKING, stop_reason="pause_turn"), blocks(FOUND, DIGEST)]
    told, made = search(flow, replies, allowed_domains=["one.test", "two.test"])
    assert told.text == f"- https://one.test/ ONE.TEST\n- https://two.test/ TWO.TEST\n\n{DIGEST['text']}"
    assert [request.turn for request in made] == [0, 1]
    assert made[0].body["tools"][0]["allowed_domains"] == ["one.test", "two.test"]


def test_what_a_denied_host_says_is_left_out(flow):
    told, _ = search(flow, [blocks(ASKING, FOUND, DIGEST)], "--deny", "web=two.test")
    assert told.text == "- https://one.test/ ONE.TEST"


def test_a_search_that_did_not_happen_is_an_error_and_never_an_answer_from_memory(flow):
    failed = answered({"type": "web_search_tool_result_error", "error_code": "unavailable"})
    for reply, cause in (
        (blocks(DIGEST), "made no search"),
        (blocks(ASKING, failed, DIGEST), "unavailable"),
        (error(400, "web search is not enabled"), "not enabled"),
    ):
        told, _ = search(flow, [reply])
        assert told.is_error and cause in told.text and DIGEST["text"] not in told.text


def test_a_search_needs_the_grant_and_its_results_are_not_opened_pages(flow):
    def reply(request):
        if request.tools == ["web_search"]:
            return blocks(ASKING, FOUND, DIGEST)
        cited = {"evidence": [{"url": "https://one.test/", "quote": DIGEST["text"]}]}
        return result(cited) if request.turn else tool("WebSearch", query="tax rate")

    flow.api.reply = reply
    out = flow.run("return await agent('cite', { evidence: true, schema: { type: 'object' } })")
    assert (out.code, len(flow.api.requests)) == (4, 1)
    assert flow.cli("resume", "last", "--allow", "web").result["evidence"][0]["checked"] is False


def test_a_provider_with_no_search_says_so_to_the_agent(flow):
    flow.api.models.add("small")
    flow.config(f'[providers.local]\nbase_url = "{flow.api.url}/v1"\n')
    (told,) = flow.use_tools([("WebSearch", {"query": "tax"})], "--allow", "web", "--model", "local/small")
    assert told.is_error and "local/small has no web search" in told.text
