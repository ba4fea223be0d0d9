"""Grove's tree weights as its page states them: one row and one tree at a time, in float64."""

import numpy as np


def tree_weights(variables, cardinalities, numeric, categorical):
    """Returns w for one row, as [trees, heads]."""
    params, fixed = variables["params"], variables["structure"]["thresholds"]
    places = [sum(cardinalities[:column]) + code for column, code in enumerate(categorical)]
    row = np.array([*numeric, *fixed["positions"][places]], float)
    weights = []
    for t, columns in enumerate(variables["structure"]["trees"]):
        slopes = fixed["slopes"][t] * (1 + params["thresholds"]["stretch"][t])
        z = slopes * (row[columns] - fixed["centres"][t]) + params["thresholds"]["shift"][t]
        if mixed := fixed.get("mixed"):
            u = np.clip((row[mixed["columns"]] - mixed["means"]) * mixed["scales"], -3, 3)
            learned = params["thresholds"]
            z = [*z, learned["mix"][t] @ (u * mixed["weights"]) + learned["offset"][t]]
        conditions = np.sin(np.arctan(z))
        weights.append(conditions @ params["weights"]["kernel"][t] + params["weights"]["bias"][t])
    return np.array(weights)
