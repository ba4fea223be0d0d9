"""`tabtree export`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tabtree._utils.files import replacing
from tabtree.cli.file_options import require_writable
from tabtree.cli.printing import print_table
from tabtree.cli.saved_model import add_saved_model, load_saved_model


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "export",
        help="write a saved model as ONNX, to serve it without JAX",
        description="The graph holds the preprocessing, and has one input for each column.",
        allow_abbrev=False,
    )
    add_saved_model(parser)
    parser.add_argument("--out", metavar="FILE", type=Path, required=True, help="as in model.onnx")
    parser.set_defaults(execute=execute)


def execute(options: argparse.Namespace) -> None:
    from tabtree.export.graph import describe, to_onnx

    require_writable(options.out, options.model)
    exported = to_onnx(model := load_saved_model(options))
    with replacing(options.out) as temporary:
        temporary.write_bytes(exported.SerializeToString())
    print_table(describe(model, exported))
    print(f"Saved {options.out}", file=sys.stderr)
