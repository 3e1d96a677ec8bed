"""Images within the limits of the Messages API, which refuses a whole request for one bad image."""

import base64
import io
import re
from pathlib import Path

from flowrun.core.disk import open_checked
from flowrun.core.errors import ToolError

_SIGNATURE = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
_MEDIA_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "GIF": "image/gif", "WEBP": "image/webp"}
# The limit for a request with many images. Every later turn sends the image again, so it is kept small.
_LONGEST_SIDE = 2000
_LARGEST = 2 << 20


def is_image(head: bytes) -> bool:
    return _SIGNATURE.match(head) is not None


def load_image(source: Path | bytes) -> tuple[str, str, str]:
    """The media type, the data in base64, and a description."""
    from PIL import Image

    with open_checked(source) if isinstance(source, Path) else io.BytesIO(source) as file:
        data = file.read(_LARGEST + 1)
        try:
            image: Image.Image = Image.open(file, formats=list(_MEDIA_TYPES))
            image.load()
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            raise ToolError("it is a damaged or enormous image") from None
    kind, description = image.format or "", f"{image.width}x{image.height}"
    if len(data) > _LARGEST or max(image.size) > _LONGEST_SIDE or kind not in _MEDIA_TYPES:
        image = image.convert("RGBA")
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        opaque = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
        for kind, quality in (("PNG", 0), ("JPEG", 85), ("JPEG", 40)):
            saved = io.BytesIO()
            opaque.save(saved, kind, quality=quality)
            if len(data := saved.getvalue()) <= _LARGEST:
                break
        description += f", shown at {image.width}x{image.height}"
    return _MEDIA_TYPES[kind], base64.b64encode(data).decode(), description
