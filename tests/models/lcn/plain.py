"""LCN as the paper states it, for one row, with the whole Jacobian and in float64."""

import numpy as np
from scipy.special import expit


def neurons(params, x, hardness=1.0, slope=0.0, input_mask=1.0, lateral_mask=1.0):
    """The activations a and the Jacobian [neurons, features]. Masks act on z only."""
    kernel, lateral, bias = (
        np.asarray(params[name], float) for name in ("kernel", "lateral", "bias")
    )
    a, jacobian = np.zeros(len(bias)), np.zeros(kernel.T.shape)
    for i in range(len(bias)):
        z = (kernel * input_mask)[:, i] @ x + (lateral * lateral_mask)[i, :i] @ a[:i] + bias[i]
        a[i] = slope * z + (1 - slope) * (
            hardness * max(z, 0) + (1 - hardness) * np.logaddexp(0, z)
        )
        gate = slope + (1 - slope) * (hardness * (z >= 0) + (1 - hardness) * expit(z))
        jacobian[i] = gate * (kernel[:, i] + lateral[i, :i] @ jacobian[:i])
    return a, jacobian


def lcn(params, x, **options):
    a, jacobian = neurons(params, x, **options)
    hidden = np.einsum("id,ihd->h", jacobian, params["gradient_kernel"])
    hidden = hidden + (a - jacobian @ x) @ params["offset_kernel"] + params["head_bias"]
    for name in sorted(name for name in params if name[-1].isdigit()):
        hidden = np.maximum(hidden, 0) @ params[name]["kernel"] + params[name]["bias"]
    return hidden


def lln(params, x):
    a, _ = neurons(params, x)
    return x @ params["input_kernel"] + a @ params["neuron_kernel"] + params["head_bias"]
