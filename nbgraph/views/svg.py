"""One drawing for the widget, the saved notebook and the exported file."""

from collections.abc import Mapping
from html import escape
from math import atan2, cos, sin

from nbgraph.session import Picture
from nbgraph.views.assets import style
from nbgraph.views.faces import LOOKS, Face, face_of
from nbgraph.views.layout import ARROW, CARD_HEIGHT, LABEL_HEIGHT, MARGIN, Band, Frame, Route, label_width, lay_out
from nbgraph.views.outline import Card, Link, Outline, outline_of
from nbgraph.views.words import printable, shortened

NO_FACE = Face(look="pending", caption="")


def shapes(outline: Outline, faces: Mapping[str, Face]) -> str:
    """Sections, then edges, then labels, then cards. The widget passes no faces, and paints them itself."""
    layout = lay_out(outline)
    routed = list(zip(outline.links, layout.routes, strict=True))
    cards = zip(outline.cards, layout.frames, strict=True)
    return "".join(
        [
            *(_band(band, layout.width) for band in layout.bands),
            *(_edge(link, route) for link, route in routed),
            *(_heading(band, layout.width) for band in layout.bands),
            *(_label(link, route) for link, route in routed if route.label),
            *(_card(card, frame, faces.get(card.name, NO_FACE)) for card, frame in cards),
        ]
    )


def still(picture: Picture) -> str:
    """A whole SVG document, which needs no script and no other file."""
    outline = outline_of(picture)
    layout = lay_out(outline)
    width, height = round(layout.width or 240), round(layout.height or CARD_HEIGHT)
    body = shapes(outline, {box.name: face_of(box) for box in picture.boxes})
    empty = "<text class='caption' x='16' y='28'>No nodes yet</text>"
    return (
        f"<svg xmlns='http://www.w3.org/2000/svg' class='nbg' width='{width}' height='{height}' "
        f"viewBox='0 0 {width} {height}'><style>{style('drawing.css')}</style>"
        f"<rect class='paper' width='{width}' height='{height}' rx='8'/>{body or empty}</svg>"
    )


def _text(text: str) -> str:
    return escape(printable(text))


def _band(band: Band, width: float) -> str:
    size = f"width='{width - MARGIN:.0f}' height='{band.bottom - band.top:.0f}'"
    return f"<rect class='band' x='{MARGIN // 2}' y='{band.top:.0f}' {size} rx='10'/>"


def _heading(band: Band, width: float) -> str:
    title = shortened(band.title, int((width - 2 * MARGIN) / 7))
    return f"<text class='section' x='{MARGIN}' y='{band.top + 19:.0f}'>{_text(title)}</text>"


def _edge(link: Link, route: Route) -> str:
    start, *rest = (f"{x:.0f} {y:.0f}" for x, y in route.curve)
    (x0, y0), (x1, y1) = route.curve[-2:]
    angle = atan2(y1 - y0, x1 - x0)
    dx, dy = round(cos(angle)), round(sin(angle))
    head = f"M{rest[-1]}m{dx * ARROW} {dy * ARROW}l{-dx * ARROW - dy * 4} {-dy * ARROW - dx * 4} {dy * 8} {dx * 8}z"
    return (
        f"<g class='edge {link.kind}' data-ends='{link.source} {link.target}'>"
        f"<path d='M{start}C{' '.join(rest)}'/><path d='{head}'/></g>"
    )


def _label(link: Link, route: Route) -> str:
    x, y = route.label_at
    width, whole = label_width(route.label), ", ".join(link.names)
    title = f"<title>{_text(whole)}</title>" if whole != route.label else ""
    return (
        f"<g class='names{' crowded' * route.crowded}' data-ends='{link.source} {link.target}'>{title}"
        f"<rect x='{x - width / 2:.0f}' y='{y - LABEL_HEIGHT / 2:.0f}' width='{width:.0f}' "
        f"height='{LABEL_HEIGHT}' rx='8'/><text x='{x:.0f}' y='{y + 3:.0f}'>{_text(route.label)}</text></g>"
    )


def _card(card: Card, frame: Frame, face: Face) -> str:
    rect = f"width='{frame.width}' height='{CARD_HEIGHT}' rx='9'"
    behind = f"<rect x='4' y='4' {rect}/>" if card.group else ""
    icon = LOOKS[face["look"]].icon if face is not NO_FACE else ""
    views = f"<text class='folded' x='{frame.width - 9}' y='37'>+{card.folded}</text>" if card.folded else ""
    return (
        f"<g class='card{' group' * card.group}{' unnamed' * bool(card.line)}' data-look='{face['look']}' "
        f"transform='translate({frame.x:.0f} {frame.y:.0f})'><title>{_text(card.name)}</title>"
        f"{behind}<rect {rect}/>"
        f"<g transform='translate(22 24)'><circle r='11'/><path d='{icon}'/></g>"
        f"<text x='42' y='21'>{_text(frame.title)}</text>"
        f"<text class='caption' x='42' y='37'>{_text(face['caption'])}</text>{views}</g>"
    )
