"""Tables that a phone can show."""

import re

from bs4 import BeautifulSoup

LONGEST_LABEL = 32  # characters; a cell with more is prose


def stackable(html: str) -> str:
    """Each cell of a table of prose gets its column's name, so that a narrow page can show a row
    as a card. A table of numbers stays a table, and scrolls."""
    return re.sub(r'(?s)<table class="[^"]*docutils.*?</table>', _labelled, html)


def _labelled(match: re.Match[str]) -> str:
    table = BeautifulSoup(match[0], "html.parser")
    names = [each.text.strip() for each in table.select("thead th")]
    if not names or all(len(each.text.strip()) <= LONGEST_LABEL for each in table.select("td")):
        return match[0]
    for row in table.select("tbody tr"):
        for name, cell in zip(names, row.select("td"), strict=True):
            cell["data-label"] = name
    return str(table).replace('class="', 'class="stackable ', 1)
