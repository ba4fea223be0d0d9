"""Configures the site. `scripts/docs` builds it, with no network and without running any page."""

import sys
from pathlib import Path

import tabtree

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "tabtree"
release = tabtree.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.mathjax",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx_copybutton",
    "sphinx-mathjax-offline",  # the site carries MathJax, so it can be read without a network
    "pages",
    "reference",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]

# The pages are GitHub's Markdown, with its equations and its anchors.
myst_enable_extensions = ["deflist", "dollarmath"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes_action = "D"  # dashes only: a quoted value keeps the quotes that Python needs

default_role = "py:obj"  # `name` in a docstring is code, and a link if the name is documented
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_use_ivar = True
add_module_names = False
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"
viewcode_follow_imported_members = True

html_theme = "furo"
html_title = f"tabtree {release}"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False
copybutton_exclude = ".linenos, .gp, .go"  # prompts and outputs
