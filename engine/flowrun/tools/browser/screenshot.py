"""Screenshot, and flow.screenshot: a page as a real browser draws it."""

import asyncio
import os
import shutil
from typing import TYPE_CHECKING, Any

from flowrun.core.errors import DidNotStart, ToolError, Unavailable
from flowrun.core.extras import missing_extra
from flowrun.core.images import load_image
from flowrun.core.importing import import_late
from flowrun.core.tool_results import Image, Sighting, ToolResult
from flowrun.tools.base import ToolContext, tool_spec

if TYPE_CHECKING:
    from flowrun.tools.browser.visit import Rendering

# The headless shell starts in a third of the time.
_PROGRAMS = (
    *("chromium-headless-shell", "chrome-headless-shell"),
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"),
)
_MAC_APPS = ("Chromium", "Google Chrome")


class Screenshot:
    spec = tool_spec(
        "Screenshot",
        "Opens a page in a browser; gives its image, console errors and blank canvases.",
        required={
            "target": {
                "type": "string",
                "description": "A URL, an HTML file, a folder, or http://localhost:PORT of your server",
            }
        },
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        target = arguments["target"]
        try:
            shot, png, refusal = await take_screenshot(target, context)
        except DidNotStart as error:
            # A step that rejects is a failed call. An agent would answer without having seen the page.
            raise Unavailable(str(error)) from None
        lines = [
            f"HTTP {shot['status']} {shot['url']}",
            f"Saved as {shot['path']}",
            "The page is blank." if shot["blank"] else "The page is not blank.",
        ]
        lists = {"Blank canvases": shot["blankCanvases"], "Console errors": shot["consoleErrors"]}
        if shot["blocked"]:
            lists["Blocked here, through no fault of the page"] = shot["blocked"]
        for heading, items in lists.items():
            lines += [f"{heading}:", *(f"- {item}" for item in items)] if items else [f"{heading}: none"]
        text = "\n".join(lines)
        media_type, data, _ = await asyncio.to_thread(load_image, png)
        names = dict.fromkeys([target, shot["url"], shot["path"]])
        return ToolResult(
            text=text,
            images=[Image(media_type=media_type, data=data)],
            refusal=refusal,
            seen=[Sighting(kind="screenshot", source=one, text=text, code=shot["status"]) for one in names],
        )


def available() -> bool:
    return missing() is None


async def take_screenshot(target: str, context: ToolContext) -> "Rendering":
    program = find_browser()
    if (lack := missing()) or program is None:
        raise ToolError(f"cannot take a screenshot: {lack}")
    await import_late("flowrun.tools.browser.visit")
    from flowrun.tools.browser.visit import capture

    return await capture(target.strip(), program, context)


def missing() -> str | None:
    """What must be installed before a screenshot can be taken, if anything."""
    if lack := missing_extra("screenshot", "playwright"):
        return lack
    if find_browser():
        return None
    if named := os.environ.get("FLOWRUN_CHROMIUM"):
        return f"FLOWRUN_CHROMIUM is {named}, which is not a program"
    return "no browser was found. Install Chromium or Chrome, or set FLOWRUN_CHROMIUM to its path"


def find_browser() -> str | None:
    if named := os.environ.get("FLOWRUN_CHROMIUM"):
        return shutil.which(os.path.expanduser(named))
    apps = (
        os.path.expanduser(f"{folder}/{app}.app/Contents/MacOS/{app}")
        for app in _MAC_APPS
        for folder in ("/Applications", "~/Applications")
    )
    return next(filter(None, map(shutil.which, (*_PROGRAMS, *apps))), None)
