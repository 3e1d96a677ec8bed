"""The report's own tests of navigation among 842 agents, inside the web view, where details come late."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.serve.web_view import serving, tab
from tests.views.test_page import chromium_browser
from tests.views.test_page_navigation import (  # noqa: F401
    run_review,
    test_a_search_a_filter_and_a_call_outlive_a_reload_and_are_undone_by_back,
    test_a_transcript_shows_thinking_retries_and_cached_tokens,
    test_a_vote_leads_to_its_transcript_and_back,
    test_an_exact_label_ranks_first,
    test_failed_rows_show_their_cause_and_next_stays_among_them_with_the_focus,
    test_labels_and_costs_can_be_read_on_a_phone,
    test_printing_includes_every_vote,
    test_the_address_of_a_finding_unfolds_it_however_far_down_it_is,
)


@pytest.fixture(scope="module")
def shared():
    with ExitStack() as stack:
        yield SimpleNamespace(stack=stack, view=None)


@pytest.fixture
def page(shared, request):
    if not shared.view:
        run_review(flow := request.getfixturevalue("flow"))
        shared.view = shared.stack.enter_context(serving(flow))
        shared.browser = shared.stack.enter_context(chromium_browser())
    with tab(shared.browser, shared.view, f"runs/{shared.view.news()['runs'][0]['id']}/") as page:
        page.wait_for_selector("#calls")
        yield page
