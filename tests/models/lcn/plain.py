"""LCN as the paper states it, for one row, with the whole Jacobian and in float64."""

import numpy as np
from scipy.special import expit


def neurons(params, x, hardness=1.0, slope=0.0, input_mask=1.0, lateral_mask=1.0, steps_from=None):
    """Returns z, the activations a and the Jacobian, [neurons, features]. Masks act on z only.

    With `steps_from`, each step has its value under those parameters, plus the change that a
    sigmoid in its place would make. Differences then give the straight-through gradient.
    """
    kernel, lateral, bias = (
        np.asarray(params[name], float) for name in ("kernel", "lateral", "bias")
    )
    z, a, jacobian = np.zeros(len(bias)), np.zeros(len(bias)), np.zeros(kernel.T.shape)
    for i in range(len(bias)):
        z[i] = (kernel * input_mask)[:, i] @ x + (lateral * lateral_mask)[i, :i] @ a[:i] + bias[i]
        value = hardness * max(z[i], 0) + (1 - hardness) * np.logaddexp(0, z[i])
        gate = hardness * (z[i] >= 0) + (1 - hardness) * expit(z[i])
        if steps_from is not None:
            fixed_z = neurons(steps_from, x, slope=slope)[0][i]
            gate = (fixed_z >= 0) + expit(z[i]) - expit(fixed_z)
        a[i] = slope * z[i] + (1 - slope) * value
        jacobian[i] = (slope + (1 - slope) * gate) * (kernel[:, i] + lateral[i, :i] @ jacobian[:i])
    return z, a, jacobian


def lcn(params, x, **options):
    _, a, jacobian = neurons(params, x, **options)
    hidden = np.einsum("id,ihd->h", jacobian, params["gradient_kernel"])
    hidden = hidden + (a - jacobian @ x) @ params["offset_kernel"] + params["head_bias"]
    for name in sorted(name for name in params if name[-1].isdigit()):
        hidden = np.maximum(hidden, 0) @ params[name]["kernel"] + params[name]["bias"]
    return hidden


def lln(params, x):
    _, a, _ = neurons(params, x)
    return x @ params["input_kernel"] + a @ params["neuron_kernel"] + params["head_bias"]
