"""Sphinx's settings. Nothing here, and nothing on a page, needs a network."""

import re
from typing import Any

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml

from website.tables import stackable

project = html_title = "How non-linear is a neural network?"
extensions = ["myst_nb"]
myst_enable_extensions = ["attrs_inline", "dollarmath"]
myst_heading_anchors = 3
smartquotes = False

nb_execution_mode = "off"
nb_output_stderr = "remove"  # progress bars; a stand-in is also named in its exhibit's footer
nb_render_markdown_format = "myst"
nb_code_prompt_hide = "Hide"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["course.css"]
html_js_files = ["course.js"]
html_show_copyright = html_copy_source = False
html_show_search_summary = False  # a page that is opened as a file may not fetch another
html_math_renderer = "mathml"


def setup(app: Any) -> None:
    """Browsers draw MathML themselves, where MathJax would come from a server."""
    app.add_html_math_renderer("mathml", (_visit_math, None), (_visit_math, None))
    app.connect("html-page-context", _finish_page)


def _finish_page(app: Any, name: str, template: str, context: dict[str, Any], tree: Any) -> None:
    context["body"] = stackable(context.get("body", ""))
    if 'class="chart"' in context["body"]:  # the library is too large to load on every page
        app.add_js_file("plotly.min.js", loading_method="defer")


def _visit_math(writer: Any, node: nodes.Element) -> None:
    block = isinstance(node, nodes.math_block)
    mathml = tex2mathml(node.astext(), as_block=block)
    mathml = mathml.replace(
        "<mo>&ApplyFunction;</mo>", '<mspace width="0.17em"></mspace>'
    )  # as in "log n"
    # A norm's bars would be spaced as operators, and stretched to the height of the whole line.
    mathml = re.sub(r"<mo[^>]*>‖</mo>", '<mi mathvariant="normal">‖</mi>', mathml)
    writer.body.append(f'<div class="formula">{mathml}</div>' if block else mathml)
    raise nodes.SkipNode
