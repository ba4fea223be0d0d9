"""Lets pages that are written to be read on GitHub, or run as notebooks, be pages of the site."""

from typing import ClassVar

from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.directives.code import CodeBlock

RESULTS_CONTENTS = "\n```{toctree}\n:hidden:\n:glob:\n\nresults/*\n```\n"


class CodeCell(CodeBlock):
    """Shows a cell of a text notebook as code. The tests run the cells; the site does not."""

    option_spec: ClassVar = {**CodeBlock.option_spec, "tags": directives.unchanged}


def nest_results(app: Sphinx, docname: str, source: list[str]) -> None:
    """Puts the pages of results under results.md, where GitHub would show a toctree as code."""
    if docname == "results":
        source[0] += RESULTS_CONTENTS


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("code-cell", CodeCell)
    app.connect("source-read", nest_results)
    return {"parallel_read_safe": True}
