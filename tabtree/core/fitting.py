"""Fits a model with its preprocessing and its calibration.

The estimators, `tabtree fit` and `tabtree run` all go through `fit_model`.
"""

import dataclasses
from typing import Any

import jax
import numpy as np

from tabtree.core import bags
from tabtree.core.calibration import Calibration, HeldOut, blocks_of
from tabtree.core.contract import check_names, custom_loss, find_model
from tabtree.core.cross_fitting import CrossFit, choose_folds
from tabtree.core.target_units import fit_target_encoder
from tabtree.core.trained_model import TrainedModel, encode_examples
from tabtree.core.warm_start import (
    calibration_after,
    folds_after,
    learned_rows_after,
    require_continuable,
)
from tabtree.data.dataset import count_rows
from tabtree.data.encoding.layout import Encoder, Inputs, TaskKind
from tabtree.data.encoding.preprocessing import fit_encoder
from tabtree.data.encoding.targets import Targets
from tabtree.data.examples import Examples, require_same_length
from tabtree.errors import InputError, listing
from tabtree.explain import effects
from tabtree.training.compilations import note_fit
from tabtree.training.config import ModelConfig
from tabtree.training.problem import Problem
from tabtree.training.scoring.metrics import BUILTIN_METRICS
from tabtree.training.tasks import TASKS
from tabtree.training.tracking import Tracker


def fit_model(
    name: str,
    config: ModelConfig,
    task: TaskKind,
    train: Examples,
    validation: Examples | None = None,
    seed: int = 0,
    tracker: Tracker | None = None,
    all_targets: Targets | None = None,
    *,
    validation_fraction: float | None = None,
    refit: bool = False,
    init_from: TrainedModel | None = None,
    **fit_options: Any,
) -> TrainedModel:
    """Fits the preprocessing to the training rows, then the model, and then its calibration.

    Args:
        name: A built-in model such as "dofen", or the dotted name of a user's.
        config: That model's `Config`.
        task: What kind of targets these are.
        train: The rows to learn from. Any groups or order decide which of them are held out.
        validation: Rows that choose the epoch and calibrate, and are never trained on.
        seed: Decides the held-out rows and the training.
        tracker: Follows the fit, and may stop or resume it. It holds any deadline.
        all_targets: Targets that have every class, if the training rows may lack some.
        validation_fraction: The share of `train` to hold out where the settings need validation
            rows and none are given. If those would be too few, the training rows are watched.
            With None, such settings are an error. A bag holds out its folds in any case.
        refit: Whether to fit again on all of `train`, if holding rows out has kept the model from
            learning them. If the tracker's deadline cuts that fit short, the first one is kept.
        init_from: A fitted model whose preprocessing and classes are kept, and whose variables the
            training starts from.
        **fit_options: Further keywords for the model's own `fit`.

    Returns:
        The fitted model.

    Example:
        >>> from tabtree.models.baselines import cart
        >>> rows = Examples(np.array([[1.0], [2.0], [8.0]]), np.array(["low", "low", "high"]))
        >>> model = fit_model("cart", cart.Config(), "classification", rows)
        >>> model.predict(np.array([[9.0]])).tolist()
        ['high']
    """
    _check_request(name, config, task, train, validation)
    config = config.for_rows(count_rows(train.targets))
    all_targets = train.targets if all_targets is None else all_targets

    if init_from is None:
        target_encoder = fit_target_encoder(config, task, all_targets)
        encoder = _fit_encoder(train.inputs, config)
    else:
        require_continuable(init_from, name, config, task, train)
        encoder, target_encoder = init_from.encoder, init_from.target_encoder
    problem = Problem(
        TASKS[task](target_encoder.n_outputs, custom_loss(config), config.named_loss),
        encoder.layout,
        encode_examples(train, encoder, target_encoder),
        None if validation is None else encode_examples(validation, encoder, target_encoder),
        target_encoder.spread,
        target_encoder.centre,
        metrics=(config.monitor,),
        init_from=None if init_from is None else init_from.variables,
        blocks=None if train.groups is None and train.order is None else blocks_of(train),
    )
    for rows in filter(None, (problem.train, problem.validation)):
        problem.task.require_valid(rows.targets)
    _check_monitor(config, problem)

    stratify = task == "classification"
    if validation is None:
        folds = choose_folds(train, config, validation_fraction or 0, stratify, seed)
    else:  # those rows choose the epochs, so a bag's models need not leave out the latest
        folds = choose_folds(train._replace(order=None), config, 0, stratify, seed)
    folds = folds_after(init_from, folds, problem)
    validates_within_train = bags.is_bag(config) or (
        validation_fraction is not None and config.needs_validation
    )
    if config.calibrate and validation is None and not validates_within_train:
        raise InputError("'calibrate' needs validation rows, or 'n_bags' above 1.")

    module = find_model(name)
    cross_fit_class = getattr(module, "cross_fit_class", CrossFit)  # the blend has its own
    cross_fit = cross_fit_class(module, config, problem, folds, seed, fit_options)
    tracker = tracker or Tracker()
    variables = cross_fit.fit(tracker, needs_validation_rows=validates_within_train)
    model = TrainedModel(name, config, encoder, target_encoder, variables)
    _note_fit(model, problem)

    held_out = None
    if config.calibrate or not problem.task.gives_probabilities:
        # Validation rows come after all training rows in time, and are new to a continued model.
        if validation is None or (train.order is None and init_from is None):
            held_out = cross_fit.held_out(train)
        if held_out is None and problem.validation and validation and validation is not train:
            outputs = model.predict_encoded(problem.validation.inputs)
            held_out = HeldOut(problem.validation, outputs, blocks_of(validation))

    calibration = Calibration.fit(problem, held_out, config.calibrate)
    if init_from is not None and held_out is None:
        calibration = calibration_after(init_from, config, calibration)

    trained_rows = [rows for rows, _ in folds]
    if refit and cross_fit.needs_refit and tracker.deadline.has_time_left:
        with tracker.part(label="refit") as refit_tracker:
            refitted = dataclasses.replace(model, variables=cross_fit.refit(refit_tracker))
        if not refit_tracker.deadline.was_reached:
            calibration = calibration.for_refit(
                problem, trained_rows[0], model.predict_encoded, refitted.predict_encoded
            )
            model, trained_rows = refitted, [np.arange(len(train.targets))] * len(folds)
    return dataclasses.replace(
        model,
        calibration=calibration,
        background=effects.background_of(problem.train.inputs, problem.layout, seed),
        held_out_by=cross_fit.held_out_by(),
        learned_rows=learned_rows_after(init_from, config, trained_rows, problem),
    )


def _check_request(
    name: str, config: ModelConfig, task: TaskKind, train: Examples, validation: Examples | None
) -> None:
    if task not in config.tasks:
        raise InputError(f"The model {name!r} does {listing(config.tasks)}, but not {task}.")
    check_names(config)
    require_same_length(train)
    if validation is not None:
        require_same_length(validation)


def _fit_encoder(inputs: Inputs, config: ModelConfig) -> Encoder:
    # Only the models that can use edges' values, or flags for missing values, have these settings.
    edge_inputs = getattr(config, "edge_inputs", ())
    flag_missing = bool(getattr(config, "expand_columns", False))
    return fit_encoder(inputs, config.scaling, config.takes_graphs, edge_inputs, flag_missing)


def _check_monitor(config: ModelConfig, problem: Problem) -> None:
    """Says at once, and with the cause, if the monitored scorer does not suit the task."""
    rows = problem.validation or (problem.train if config.needs_validation else None)
    if rows is not None and config.monitor not in BUILTIN_METRICS:
        logits = np.zeros((len(rows.targets), problem.task.n_outputs))
        problem.score(problem.task.from_logits(logits), rows, strict=True)


def _note_fit(model: TrainedModel, problem: Problem) -> None:
    """Tells `note_fit` what decides this fit's programs. Tables of about one length share them."""
    variables = bags.members_of(model.fitted)[0].variables
    shapes = tuple(np.shape(leaf) for leaf in jax.tree.leaves(variables.get("params", variables)))
    length = len(problem.train.targets).bit_length()
    note_fit((model.name, repr(model.config.compiled_in()), problem.layout, length, shapes))
