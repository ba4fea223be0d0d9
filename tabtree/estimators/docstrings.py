"""Assembles an estimator's docstring from those of the classes that declare its parameters."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Mapping

_WIDTH = 92  # `help()` adds a margin of its own
_ATTRIBUTES = re.compile(r"^Attributes:\n((?: .*\n?)+)", re.MULTILINE)
_ENTRY = re.compile(r"^ {4}(\w+): (.*(?:\n {5,}.*)*)", re.MULTILINE)


def attribute_descriptions(cls: type) -> dict[str, str]:
    """Returns the entries of the `Attributes:` sections of a class and its bases, by name.

    Where several of them describe one name, the subclass wins.
    """
    descriptions = {}
    for base in reversed(cls.__mro__):
        section = _ATTRIBUTES.search(inspect.cleandoc(vars(base).get("__doc__") or ""))
        for name, text in _ENTRY.findall(section[1] if section else ""):
            descriptions[name] = " ".join(text.split())
    return descriptions


def with_sections(docstring: str, sections: Mapping[str, Iterable[tuple[str, str]]]) -> str:
    """Returns a Google-style docstring with further sections, placed before its `Example:`.

    Args:
        docstring: The docstring as it stands in the source.
        sections: For each section's title, the heading and the text of each of its entries.
    """
    introduction, title, example = inspect.cleandoc(docstring).partition("\n\nExample:\n")
    paragraphs = [introduction]
    for name, entries in sections.items():
        lines = [_entry(heading, text) for heading, text in entries]
        paragraphs.append("\n".join([f"{name}:", *lines]))
    return "\n\n".join(paragraphs) + title + example + "\n"


def _entry(heading: str, text: str) -> str:
    wrapper = textwrap.TextWrapper(
        _WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8, break_on_hyphens=False
    )
    return wrapper.fill(f"{heading}: {text}")
