"""What a page shows, judged by what the browser really draws.

Reading a canvas from a script would not do: WebGL's buffer is cleared after each frame, a canvas may belong
to a worker, and one that has drawn a foreign image cannot be read at all.
"""

import asyncio
import contextlib
import io
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageStat
from playwright.async_api import ElementHandle, FloatRect, Frame, Page, ViewportSize
from playwright.async_api import Error as BrowserError

VIEWPORT: ViewportSize = {"width": 1280, "height": 800}
MOST_CANVASES = 40
# Models take no larger side once a conversation has many images.
_TALLEST = 2000
# Levels of 255 by which rounding and dithering may differ within one flat colour.
_TOLERANCE = 3
# Pixels at a canvas's edge that are blended with what is around it.
_EDGE = 2


@dataclass(frozen=True, slots=True)
class Look:
    png: bytes
    blank: bool
    blank_canvases: list[str]
    unchecked_canvases: int


async def look(page: Page) -> Look:
    """Raises BrowserError if the page moves on to another meanwhile."""
    clip: FloatRect = {"x": 0, "y": 0, "width": VIEWPORT["width"], "height": _TALLEST}
    png = await page.screenshot(full_page=True, clip=clip, animations="disabled")
    found = [canvas for frame in page.frames for canvas in await _shown(frame)]
    blank = [name for canvas in found[:MOST_CANVASES] if (name := await _name_if_blank(page, canvas))]
    return Look(png, await asyncio.to_thread(_is_flat, png), blank, len(found[MOST_CANVASES:]))


async def _shown(frame: Frame) -> list[ElementHandle]:
    """A canvas with no area counts, since that is a common way to be blank. One that is hidden does not."""
    # A frame may go away at any moment.
    with contextlib.suppress(BrowserError):
        if frame.parent_frame is None or await (await frame.frame_element()).is_visible():
            visible = "canvas => canvas.checkVisibility({ visibilityProperty: true, opacityProperty: true })"
            return [one for one in await frame.query_selector_all("canvas") if await one.evaluate(visible)]
    return []


async def _name_if_blank(page: Page, canvas: ElementHandle) -> str | None:
    facts = await canvas.evaluate(_asset("canvas.js"))
    flat = not facts["hasArea"]
    if box := await canvas.bounding_box():
        inset = facts["inset"] + _EDGE
        left, top = max(box["x"] + inset, 0), max(box["y"] + inset, 0)
        width = min(box["x"] + box["width"] - inset, VIEWPORT["width"]) - left
        height = min(box["y"] + box["height"] - inset, VIEWPORT["height"]) - top
        if width >= 1 and height >= 1:
            clip: FloatRect = {"x": left, "y": top, "width": width, "height": height}
            async with _alone(canvas):
                png = await page.screenshot(clip=clip)
            flat = await asyncio.to_thread(_is_flat, png)
    return str(facts["name"]) if flat else None


@contextlib.asynccontextmanager
async def _alone(element: ElementHandle) -> AsyncIterator[None]:
    """Hides all but the element and the frames that it is in."""
    undo = await element.evaluate_handle(_asset("alone.js"), _asset("alone.css"))
    frame = await element.owner_frame()
    in_frame = _alone(await frame.frame_element()) if frame and frame.parent_frame else None
    async with in_frame or contextlib.nullcontext():
        yield
    await undo.evaluate("undo => undo()")


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def _is_flat(png: bytes) -> bool:
    """Whether the image is all one colour."""
    with Image.open(io.BytesIO(png)) as image:
        ranges = ImageStat.Stat(image.convert("RGB")).extrema
    return all(highest - lowest <= _TOLERANCE for lowest, highest in ranges)
