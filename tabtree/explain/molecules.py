"""An explanation in a chemist's terms: bits as their substructures, and drawn on the molecule."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tabtree.data.encoding import molecules
from tabtree.explain import shapley

_RAISES, _LOWERS = (0.84, 0.37, 0.0), (0.0, 0.45, 0.7)
_N_SHOWN = 8


def on_molecule(
    model: Any, smiles: str, text: str, importance: pd.Series
) -> tuple[str, pd.Series, Callable[[], Any]]:
    """The text, the importance and the drawing, from those that know nothing of molecules."""
    (molecule,) = molecules.parsed([smiles])
    if model.config.takes_graphs:
        atoms = [f"{atom.GetSymbol()}{atom.GetIdx()}" for atom in molecule.GetAtoms()]
        title = "The darker an atom, the more the trees' splits rest on it"
        drawing = partial(_draw, molecule, importance.to_numpy(), title, True)
        return text, importance.set_axis(pd.Index(atoms, name="atom")), drawing
    names = bit_names([smiles])
    return (
        with_bit_names(text, names),
        importance.rename(lambda name: with_bit_names(name, names)),
        partial(_draw_bits, model, smiles),
    )


def bit_names(smiles: Iterable[Any]) -> dict[int, str]:
    """For each bit that these molecules set, the commonest substructure that sets it."""
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for molecule in filter(None, molecules.parsed(list(smiles))):
        for bit, places in molecules.substructures(molecule).items():
            counts[bit].update(written for written, _ in places)
    return {bit: f"{own.most_common(1)[0][0]} (bit {bit})" for bit, own in counts.items()}


def with_bit_names(text: str, names: dict[int, str]) -> str:
    return re.sub(r"\bx(\d+)\b", lambda bit: names.get(int(bit[1]), f"bit {bit[1]}"), text)


def _draw_bits(model: Any, smiles: str) -> Any:
    """Each bit's attribution is shared out over the atoms of its substructure."""
    (molecule,) = molecules.parsed([smiles])
    found = shapley.attributions(model, molecules.fingerprints([smiles])[0])
    (values,), output = found.values, found.output_names
    if values.ndim == 2:
        highest = (values.sum(axis=0) + found.base_values[0]).argmax()
        values, output = values[:, highest], output[highest]
    by_atom = np.zeros(molecule.GetNumAtoms())
    for bit, places in molecules.substructures(molecule).items():
        for _, atoms in places:
            by_atom[atoms] += values[bit] / (len(places) * len(atoms))
    output = "the prediction" if output == "prediction" else output
    figure = _draw(molecule, by_atom, f"Orange atoms raise {output}, and blue ones lower it")
    names = bit_names([smiles])
    top = sorted(names, key=lambda bit: abs(values[bit]))[-_N_SHOWN:]
    figure.set_figheight(6.2)
    grid = figure.add_gridspec(2, 1, height_ratios=(2, 1))
    figure.axes[0].set_subplotspec(grid[0])
    axes = figure.add_subplot(grid[1])
    colours = [_RAISES if values[bit] > 0 else _LOWERS for bit in top]
    axes.barh(range(len(top)), values[top], color=colours)
    axes.set_yticks(range(len(top)), [names[bit] for bit in top], parse_math=False)
    axes.set_xlabel(f"each substructure's part in {output}", parse_math=False)
    return figure


def _draw(molecule: Any, by_atom: np.ndarray, title: str, numbered: bool = False) -> Any:
    from matplotlib.figure import Figure
    from matplotlib.image import imread

    drawing = molecules.rdkit("Chem.Draw.rdMolDraw2D")
    canvas = drawing.MolDraw2DCairo(1100, 620)
    canvas.drawOptions().useBWAtomPalette()
    canvas.drawOptions().addAtomIndices = numbered
    strengths = 0.85 * np.abs(by_atom) / (np.abs(by_atom).max() or 1)
    colours = {
        atom: tuple(1 - float(strength) * (1 - c) for c in (_LOWERS, _RAISES)[bool(value > 0)])
        for atom, (value, strength) in enumerate(zip(by_atom, strengths, strict=True))
    }
    drawing.PrepareAndDrawMolecule(
        canvas,
        molecule,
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
