"""HTML as Markdown."""

import asyncio
import re
from urllib.parse import urljoin

from flowrun.core.errors import ToolError
from flowrun.core.processes.pool import HelperPool
from flowrun.core.text import well_formed

# A larger page gets a process, which can be stopped and does not share the interpreter's lock.
_LARGEST_IN_A_THREAD = 20_000
_SECONDS = 60


async def to_markdown(html: str, url: str, helpers: HelperPool) -> str:
    if len(html) <= _LARGEST_IN_A_THREAD:
        return await asyncio.to_thread(_convert, html, url)
    try:
        return await asyncio.wait_for(helpers.call(_convert, html, url), _SECONDS)
    except TimeoutError:
        raise ToolError(f"cannot read {url}: its HTML took over {_SECONDS} s to convert") from None
    except ToolError:
        raise ToolError(f"cannot read {url}: its HTML could not be converted") from None


def _convert(html: str, url: str) -> str:
    from bs4 import BeautifulSoup, ParserRejectedMarkup
    from markdownify import MarkdownConverter

    try:
        # The opening tag keeps a page that is one bare word from being taken for a file name.
        page = BeautifulSoup(f"<div>{html}", "html.parser")
    except ParserRejectedMarkup:
        return html
    title = " ".join(page.title.get_text().split()) if page.title else ""
    base = page.find("base", href=True)
    url = _absolute(url, str(base["href"])) if base else url
    # Not the whole head: where its closing tag is left out, this parser puts the body inside it.
    for tag in page.find_all(["title", "script", "style", "template", "svg"]):
        tag.extract()
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in page.find_all(name):
            link = str(tag.get(attribute, ""))
            tag[attribute] = (
                "" if not link or link.startswith(("data:", "javascript:")) else _absolute(url, link)
            )
    # Nothing is escaped, so that a quote from the page reads as the page has it.
    converter = MarkdownConverter(heading_style="atx", escape_asterisks=False, escape_underscores=False)
    try:
        text = converter.convert_soup(page)
    except (RecursionError, ValueError):
        text = page.get_text(" ")
    text = text if title in text[:1000] else f"# {title}\n\n{text}"
    return well_formed(re.sub(r"\n{3,}", "\n\n", text).strip())


def _absolute(base: str, link: str) -> str:
    try:
        return urljoin(base, link.strip())
    except ValueError:
        return link
