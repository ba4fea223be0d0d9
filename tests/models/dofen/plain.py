"""DOFEN as the paper states it: one row, one tree and one forest at a time, in float64."""

import numpy as np
from scipy.special import expit, softmax


def layer_norm(values, scale, shift):
    return (values - values.mean()) / np.sqrt(values.var() + 1e-5) * scale + shift


def count(params, prefix):
    return sum(name.startswith(prefix) for name in params)


def delta_1(params, column, values):
    for i in range(count(params, "kernel")):
        values = np.maximum(values, 0) if i else values
        values = values @ params[f"kernel_{i}"][column] + params[f"bias_{i}"][column]
    return expit(values)


def normed_mlp(params, values, which=...):
    for i in range(count(params, "kernel")):
        values = np.maximum(values, 0) if i else values
        values = layer_norm(values, params[f"scale_{i}"][which], params[f"shift_{i}"][which])
        values = values @ params[f"kernel_{i}"][which] + params[f"bias_{i}"][which]
    return values


def tree_weights(params, trees, cardinalities, numeric, categorical):
    """[trees, heads]."""
    conditions = [
        delta_1(params["numeric"], c, np.array([x], float)) for c, x in enumerate(numeric)
    ]
    for column, code in enumerate(categorical):
        layers = params["categorical"]
        embedded = layers["embedding"][sum(cardinalities[:column]) + code].astype(float)
        embedded = layer_norm(embedded, layers["scale"][column], layers["shift"][column])
        conditions.append(delta_1(layers, column, embedded))
    pool = np.concatenate(conditions)[np.asarray(trees)]
    return np.array([normed_mlp(params["weights"], tree, t) for t, tree in enumerate(pool)])


def forest_logits(params, weights, forests):
    """[forests, outputs]."""
    logits = []
    for forest in forests:
        shares = softmax(weights[forest], axis=0)
        slices = np.split(params["ensemble"]["embeddings"][forest], weights.shape[1], axis=1)
        mixed = np.concatenate([shares[:, head] @ part for head, part in enumerate(slices)])
        logits.append(normed_mlp(params["ensemble"], mixed))
    return np.array(logits)
