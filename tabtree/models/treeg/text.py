"""A TREE-G tree in words."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tabtree.errors import InputError
from tabtree.models.treeg.aggregates import find_aggregates
from tabtree.models.treeg.boosting import first_outputs
from tabtree.models.treeg.explain import encoder_of, feature_names
from tabtree.models.treeg.fit import trees_of
from tabtree.models.treeg.split_function import Split
from tabtree.models.treeg.walks import anywhere, walk_type_at

if TYPE_CHECKING:
    from tabtree.core.trained_model import TrainedModel


def rules(model: TrainedModel, tree: int = 0) -> str:
    """Writes one tree out as nested if/else.

    V is the set of all vertices. Where later tests use the two subsets that a test makes, a comment
    names them.

    Args:
        model: A TREE-G model.
        tree: The tree's number, from 0.

    Returns:
        The text.
    """
    names, trees = _shown_names(model), list(trees_of(model.variables))
    if tree not in range(len(trees)):
        raise InputError(f"The model has {len(trees)} trees, so there is no tree {tree}.")
    splits, values = trees[tree]

    def lines(node: int) -> list[str]:
        if node not in splits.node:
            return [_describe_leaf(model, tree, values[node])]
        number = int(np.flatnonzero(splits.node == node)[0])
        split, no_child, yes_child = splits.at(number), 2 * number + 1, 2 * number + 2
        test = f"if {_describe_phi(model, split, names[split.feature])} > {split.threshold:.4g}:"
        if no_child in splits.subset or yes_child in splits.subset:
            test += f"  # {_describe_subsets(model, split, number)}"
        return [test, *_indented(lines(yes_child)), "else:", *_indented(lines(no_child))]

    return "\n".join(lines(0))


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _shown_names(model: TrainedModel) -> list[str]:
    """Returns the features' names, with the origin of any that is counted from its lowest value."""
    names, origins = feature_names(model), encoder_of(model).origins
    if origins is not None:
        for index in np.flatnonzero(origins):
            names[index] = f"({names[index]} − {origins[index]:.15g})"
    return names


def _describe_phi(model: TrainedModel, split: Split, feature: str) -> str:
    """Returns words for the value that a split tests."""
    encoder, config = encoder_of(model), model.config
    subset, walk_type = _subset_name(split.subset), walk_type_at(split.walk_type)
    value = feature
    if split.aggregate or not encoder.per_vertex:
        value = f"{config.aggregates_for(encoder.per_vertex)[split.aggregate]} of {feature}"
    if split.walk_length == 0:
        if split.subset == 0:
            return value
        if encoder.per_vertex or walk_type.ends is anywhere:
            return f"{value} (0 outside {subset})"
        return f"{value} in {subset}"
    walks = f"{split.walk_length}-step walks"
    if split.reverse:
        walks = f"reversed {walks}"
    if config.normalise:
        walks = f"normalised {walks}"
    if split.edge_label:
        walks += f" on edges labelled {encoder.edge_labels[split.edge_label - 1]}"
    return f"{value} over {walks} {walk_type.words} {subset}"


def _describe_subsets(model: TrainedModel, split: Split, number: int) -> str:
    """Returns words for the two subsets that a split makes."""
    source, threshold = _subset_name(split.subset), f"{split.threshold:.4g}"
    per_vertex = encoder_of(model).per_vertex
    if not per_vertex and find_aggregates(model.config.aggregates)[split.aggregate].adds_up:
        threshold += f" / |{source}|"
    return f"S{number}+ is {source} above {threshold}, S{number}- the rest"


def _describe_leaf(model: TrainedModel, tree: int, values: np.ndarray) -> str:
    """Returns what a leaf with these values, [outputs], predicts or, under boosting, adds."""
    config, task, targets = model.config, model.fitted.task, model.target_encoder
    outputs = first_outputs(config, task)  # a round has a tree for each
    output = outputs[tree % len(outputs)]
    if not config.averages:
        if task.gives_probabilities:
            return f"add {values[output]:.4g} to logit({targets.labels[output]})"
        added = f"add {(values * np.asarray(targets.spread))[output]:.4g}"
        return f"{added} to {targets.labels[output]}" if len(targets.labels) else added

    n_rounds = len(model.variables["values"]) // len(outputs)
    vote = model.variables["base"] + values * n_rounds  # the tree's own, before the mean
    if task.gives_probabilities:
        shown = [output] if task.has_labels else range(len(vote))
        return ", ".join(f"P({targets.labels[i]}) = {np.clip(vote[i], 0, 1):.3f}" for i in shown)
    predicted = f"predict {targets.decode(vote[None]).ravel()[output]:.4g}"
    return f"{predicted} for {targets.labels[output]}" if len(targets.labels) else predicted


def _subset_name(subset: int) -> str:
    if subset == 0:
        return "V"
    number, is_above = divmod(subset - 1, 2)
    return f"S{number}{'+' if is_above else '-'}"
