"""HTML for a notebook. `ElementTree` writes it, so text that goes in stays text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, tostring

from ..format.visible import visible_text

# Jupyter would otherwise set the text between two dollar signs as mathematics.
NO_MATH = "tex2jax_ignore mathjax_ignore"


def element(tag: str, classes: str = "", *content: Element | str | None) -> Element:
    """An element that holds *content* in order. Control characters in text become escapes."""
    parent = Element(tag, {"class": classes} if classes else {})
    for part in content:
        if isinstance(part, Element):
            parent.append(part)
        elif part and len(parent):
            parent[-1].tail = (parent[-1].tail or "") + visible_text(part)
        elif part:
            parent.text = (parent.text or "") + visible_text(part)
    return parent


def to_html(root: Element) -> str:
    return tostring(root, encoding="unicode", method="html")


def table_html(
    columns: Sequence[str], rows: Iterable[Sequence[object]], *, caption: str | None = None
) -> str:
    """A table in the notebook's style, which scrolls if it is large. `None` is an empty cell."""
    head = element("thead", "", element("tr", "", *(_cell("th", name) for name in columns)))
    body = [element("tr", "", *(_cell("td", value) for value in row)) for row in rows]
    note = element("caption", "", caption) if caption else None
    frame = element("div", NO_MATH, element("table", "", note, head, element("tbody", "", *body)))
    frame.set("style", "max-height: 30em; overflow: auto")
    return to_html(frame)


def _cell(tag: str, value: object) -> Element:
    cell = element(tag, "", None if value is None else str(value))
    side = "right" if isinstance(value, int | float) else "left"
    cell.set("style", f"text-align: {side}; white-space: nowrap")
    return cell
