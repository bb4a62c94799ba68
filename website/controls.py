"""The HTML of a part of a page that moves. Python computes all that it can show, and
`static/course.js` only chooses."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any


def widget(kind: str, controls: Iterable[str], display: str, data: dict[str, Any]) -> str:
    """On one line, so that Markdown leaves it alone. `kind` names its function in `course.js`."""
    payload = json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", r"\u003c")
    return (
        f'<div class="widget {kind}" data-kind="{kind}">'
        f'<form autocomplete="off">{"".join(controls)}</form>{display}'
        "<noscript><p>This needs JavaScript.</p></noscript>"
        f'<script type="application/json">{payload}</script></div>'
    )


def slider(name: str, labels: Sequence[str], start: int) -> str:
    """Its value is a position among the `labels`."""
    return (
        f'<label class="slider"><span>{escape(name)}</span>'
        f'<input type="range" name="{escape(name)}" max="{len(labels) - 1}" value="{start}" '
        f'data-labels="{escape(json.dumps(list(labels)))}">'
        f"<output>{escape(labels[start])}</output></label>"
    )


def menu(name: str, labels: Iterable[str], start: int = 0) -> str:
    """Its value is a position among the `labels`."""
    options = "".join(
        f'<option value="{position}"{" selected" * (position == start)}>{escape(label)}</option>'
        for position, label in enumerate(labels)
    )
    name = escape(name)
    return f'<label><span>{name}</span><select name="{name}">{options}</select></label>'
