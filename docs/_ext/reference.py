"""Writes the reference's lists of settings and of commands, from the code that declares them."""

import argparse
import dataclasses
import importlib
import inspect
import json
import pkgutil
import re
from collections.abc import Iterator
from typing import ClassVar

import flax.linen as nn
from docutils import nodes
from docutils.parsers.rst import directives
from sklearn.base import BaseEstimator
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

from tabtree.cli.main import make_parser
from tabtree.core.contract import baseline_names
from tabtree.core.variants import NetworkConfig
from tabtree.estimators.docstrings import attribute_descriptions
from tabtree.training.config import ModelConfig, TrainConfig

logger = logging.getLogger(__name__)

SHARED_SETTINGS = (ModelConfig, TrainConfig, NetworkConfig)  # each has a section of its own


class Generated(SphinxDirective):
    """Is a directive that stands for the paragraphs of Markdown that its `paragraphs` yields."""

    def paragraphs(self) -> Iterator[str]:
        raise NotImplementedError

    def run(self) -> list[nodes.Node]:
        text = "\n\n".join(self.paragraphs())
        return self.parse_text_to_nodes(text, allow_section_headings=True)


class Settings(Generated):
    """Lists the settings of the class that its argument names. `:prefix:` goes before each name."""

    required_arguments = 1
    option_spec: ClassVar = {"prefix": directives.unchanged}

    def paragraphs(self) -> Iterator[str]:
        settings_class = pkgutil.resolve_name(self.arguments[0])
        return describe_settings(settings_class, self.options.get("prefix", ""))


class BaselineSettings(Generated):
    """Gives each baseline a section with its settings."""

    def paragraphs(self) -> Iterator[str]:
        for name in baseline_names():
            baseline = importlib.import_module(f"tabtree.models.baselines.{name}")
            yield f"### {name}"
            yield inspect.cleandoc(baseline.__doc__).partition("\n\n")[0]
            yield from describe_settings(baseline.Config, prefix="")


class Commands(Generated):
    """Gives each command a section with its arguments."""

    def paragraphs(self) -> Iterator[str]:
        (commands,) = make_parser()._subparsers._group_actions
        for name, parser in commands.choices.items():
            yield f"## tabtree {name}"
            yield from describe_command(parser)


def describe_settings(settings_class: type, prefix: str) -> Iterator[str]:
    """Yields a definition of each setting, less those that the class shares with other models.

    Of the shared settings it names only the defaults that the class changes.
    """
    bases = [base for base in settings_class.__mro__[1:] if base in SHARED_SETTINGS]
    shared_defaults = defaults_of(bases[0]) if bases else {}
    shared_descriptions = attribute_descriptions(bases[0]) if bases else {}
    descriptions = attribute_descriptions(settings_class)

    changed_defaults = []
    for name, default in defaults_of(settings_class).items():
        if name not in descriptions:
            logger.warning("No `Attributes:` entry describes %s of %s", name, settings_class)
        elif descriptions[name] != shared_descriptions.get(name):
            note = "required" if default is None else f"default `{default}`"
            yield f"**`{prefix}{name}`**, {note}\n: {descriptions[name]}"
        elif default != shared_defaults[name]:
            changed_defaults.append(f"`{name}={default}`")
    if changed_defaults:
        yield f"It changes these defaults of the shared settings: {', '.join(changed_defaults)}."


def defaults_of(settings_class: type) -> dict[str, str | None]:
    """Returns each setting's default as Python would spell it, or None if it has no default."""
    defaults = {}
    for field in dataclasses.fields(settings_class):
        factory = field.default_factory
        value = field.default if factory is dataclasses.MISSING else factory()
        spelling = json.dumps(value) if isinstance(value, str) else repr(value)
        defaults[field.name] = None if value is dataclasses.MISSING else spelling
    return defaults


def describe_command(parser: argparse.ArgumentParser) -> Iterator[str]:
    """Yields what a command's `--help` says, with a table for each group of arguments."""
    spell = parser.formatter_class(parser.prog)._format_action_invocation
    positional = [spell(action) for action in parser._actions if not action.option_strings]
    required = [spell(flag) for flag in parser._actions if flag.option_strings and flag.required]
    yield flags_as_code(parser.description or "")
    yield f"```text\n{' '.join([parser.prog, *positional, *required])} ...\n```"
    for group in parser._action_groups:
        rows = [
            table_row(f"`{spell(action)}`", flags_as_code((action.help or "") % vars(action)))
            for action in group._group_actions
            if action.dest != "help" and action.help != argparse.SUPPRESS
        ]
        if rows:
            yield f"**{group.title[0].upper()}{group.title[1:]}**"
            yield "\n".join(["| Argument | Meaning |", "|---|---|", *rows])
    yield flags_as_code(parser.epilog or "")


def flags_as_code(text: str) -> str:
    return re.sub(r"(?<![`\w])--[\w.=-]*\w", r"`\g<0>`", text)


def table_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def shorten_signature(app, what, name, target, options, signature, returned):
    """Leaves out what would crowd a class's signature: settings, and the fields of every module."""
    if what != "class" or not signature:
        return None
    if issubclass(target, BaseEstimator | ModelConfig):  # the docstring lists them
        return "(**parameters)", returned
    if issubclass(target, nn.Module):
        signature = re.sub(r"(, )?parent=<.*", ")", signature)
        return re.sub(r"<class '[\w.]+\.(\w+)'>", r"\1", signature), returned
    return None


def skip_tuple_field(app, what, name, member, skip, options):
    """Leaves out a named tuple's fields, which its docstring's `Attributes:` has described."""
    return True if (member.__doc__ or "").startswith("Alias for field number") else None


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("settings", Settings)
    app.add_directive("baseline-settings", BaselineSettings)
    app.add_directive("commands", Commands)
    app.connect("autodoc-process-signature", shorten_signature)
    app.connect("autodoc-skip-member", skip_tuple_field)
    return {"parallel_read_safe": True}
