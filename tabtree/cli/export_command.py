"""`tabtree export`."""

import argparse
import sys
from pathlib import Path

from tabtree._utils.files import OutputKind, replacing, require_replaceable
from tabtree.cli.printing import print_table
from tabtree.cli.saved_model import add_saved_model, load_saved_model

# Its first two fields are the version of the format and the name of its producer.
ONNX_FILE = OutputKind("an ONNX file of `tabtree export`", rb"\x08.\x12\x07tabtree")


def register(commands: argparse._SubParsersAction) -> None:
    """Adds the command and its options to the parser."""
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
    """Writes the ONNX file, and prints its inputs and outputs."""
    from tabtree.export.graph import describe, to_onnx

    require_replaceable(options.out, ONNX_FILE, [options.model])
    model = load_saved_model(options)
    exported = to_onnx(model)
    with replacing(options.out) as temporary:
        temporary.write_bytes(exported.SerializeToString())
    print_table(describe(model, exported))
    print(f"Saved {options.out}", file=sys.stderr)
