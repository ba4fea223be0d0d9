"""An explanation in a chemist's terms: bits as their substructures, and drawn on the molecule."""

from __future__ import annotations

import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tabtree.data.encoding import molecules
from tabtree.data.encoding.layout import Encoder, Inputs
from tabtree.data.encoding.molecule_rows import FingerprintEncoder
from tabtree.explain import shapley
from tabtree.explain.partial_dependence import format_value

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tabtree.core.trained_model import TrainedModel

_RAISES, _LOWERS = (0.84, 0.37, 0.0), (0.0, 0.45, 0.7)  # orange and blue
_MAX_BARS = 8


def on_molecule(
    model: TrainedModel, one_row: Inputs, smiles: str, text: str, importance: pd.Series
) -> tuple[str, pd.Series, Callable[[], Figure]]:
    """Restates the explanation of one row in terms of its molecule.

    Args:
        model: A model of fingerprints or of graphs.
        one_row: The row, as the model takes it.
        smiles: The row's molecule.
        text: The explanation in the model's terms.
        importance: The share of each bit and column, or of each vertex.

    Returns:
        The text and the importance, with substructures or atoms named; and a function that draws
        them on the molecule.
    """
    if model.config.takes_graphs:
        molecule = molecules.parse(smiles)
        assert molecule is not None
        atoms = [f"{atom.GetSymbol()}{atom.GetIdx()}" for atom in molecule.GetAtoms()]
        title = "The darker an atom, the more the trees' splits rest on it"
        drawing = partial(_draw, smiles, importance.to_numpy(), title, True)
        return text, importance.set_axis(pd.Index(atoms, name="atom")), drawing
    rename = bit_namer(model.encoder, [smiles])
    return rename(text), importance.rename(rename), partial(_draw_bits, model, one_row, smiles)


def bit_namer(encoder: Encoder, smiles: Iterable[str]) -> Callable[[str], str]:
    """Returns a function that rewrites the names of bits within a text.

    Each is named by the commonest substructure that sets it in these molecules.
    """
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for text in smiles:
        for bit, parts in _substructures(encoder, text).items():
            counts[bit].update(part.name for part in parts)

    def name_of(match: re.Match[str]) -> str:
        bit = int(match[1])
        return f"{counts[bit].most_common(1)[0][0]} (bit {bit})" if bit in counts else f"bit {bit}"

    prefix = encoder.feature_names[0].removesuffix("0")
    return partial(re.compile(rf"\b{re.escape(prefix)}(\d+)\b").sub, name_of)


def _substructures(encoder: Encoder, smiles: str) -> dict[int, list[molecules.Substructure]]:
    return molecules.substructures(smiles, stereo=isinstance(encoder, FingerprintEncoder))


def _draw_bits(model: TrainedModel, one_row: Inputs, smiles: str) -> Figure:
    """Shares out each bit's attribution over its atoms, above bars of the largest attributions."""
    attributions = shapley.attributions(model, one_row)
    (values,), output = attributions.values, attributions.output_names
    if values.ndim == 2:
        highest = (values.sum(axis=0) + attributions.base_values[0]).argmax()
        values, output = values[:, highest], output[highest]
    output = "the prediction" if output == "prediction" else output

    by_atom: dict[int, float] = defaultdict(float)
    labels, rename = {}, bit_namer(model.encoder, [smiles])
    for bit, parts in _substructures(model.encoder, smiles).items():
        labels[bit] = rename(attributions.feature_names[bit])
        for part in parts:
            for atom in part.atoms:
                by_atom[atom] += values[bit] / (len(parts) * len(part.atoms))
    for column in molecules.N_BITS + np.flatnonzero(values[molecules.N_BITS :]):
        value = format_value(attributions.data[0, column], 4)
        labels[int(column)] = f"{attributions.feature_names[column]} = {value}"

    title = f"Orange atoms raise {output}, and blue ones lower it"
    figure = _draw(smiles, np.array([by_atom[atom] for atom in range(len(by_atom))]), title)
    figure.set_figheight(6.2)
    grid = figure.add_gridspec(2, 1, height_ratios=(2, 1))
    figure.axes[0].set_subplotspec(grid[0])
    axes = figure.add_subplot(grid[1])
    top = sorted(labels, key=lambda column: abs(values[column]))[-_MAX_BARS:]
    colours = [_RAISES if values[column] > 0 else _LOWERS for column in top]
    axes.barh(range(len(top)), values[top], color=colours)
    axes.set_yticks(range(len(top)), [f"{labels[column]:.48}" for column in top], parse_math=False)
    axes.set_xlabel(f"part in {output}", parse_math=False)
    return figure


def _draw(smiles: str, by_atom: np.ndarray, title: str, numbered: bool = False) -> Figure:
    from matplotlib.figure import Figure
    from matplotlib.image import imread

    drawing = molecules.rdkit("Chem.Draw.rdMolDraw2D")
    canvas = drawing.MolDraw2DCairo(1100, 620)
    canvas.drawOptions().useBWAtomPalette()
    canvas.drawOptions().addAtomIndices = numbered
    strengths = 0.85 * np.abs(by_atom) / (np.abs(by_atom).max() or 1)
    colours = {}
    for atom, strength in enumerate(strengths.tolist()):
        full_colour = _RAISES if by_atom[atom] > 0 else _LOWERS
        colours[atom] = tuple(1 - strength * (1 - channel) for channel in full_colour)
    drawing.PrepareAndDrawMolecule(
        canvas,
        molecules.parse(smiles),
        highlightAtoms=list(colours),
        highlightAtomColors=colours,
        highlightBonds=[],
    )
    canvas.FinishDrawing()
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.imshow(imread(io.BytesIO(canvas.GetDrawingText())))
    axes.set_axis_off()
    axes.set_title(title, size=10, parse_math=False)
    return figure
