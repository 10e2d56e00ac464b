"""Carries a picture, SVG text or PNG bytes, inside a page, so that drawing it opens no file."""

import struct
from base64 import b64encode


def data_url(image: str | bytes) -> str:
    """For an `<img>`, where a browser runs no script of an SVG's and fetches nothing for it."""
    kind, content = ("svg+xml", image.encode()) if isinstance(image, str) else ("png", image)
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def as_svg(image: str | bytes) -> str:
    """For Typst, whose inputs can only be text."""
    if isinstance(image, str):
        return image
    width, height = struct.unpack_from(">II", image, 16)
    size = f'width="{width}" height="{height}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><image {size} href="{data_url(image)}"/></svg>'
