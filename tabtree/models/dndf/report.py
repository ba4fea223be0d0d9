"""The neural decision forest's part of an explanation."""

from typing import Any

from tabtree.core.trained_model import TrainedModel
from tabtree.models.dndf.explain import draw_sharpening, hard_routing
from tabtree.models.explanation import RowDetails, Section, first_of_bag


def explain_row(model: TrainedModel, one_row: Any) -> RowDetails:
    if model.config.head != "forest":
        return RowDetails()
    model, in_bag = first_of_bag(model)
    (leaves,), (shares,) = hard_routing(model, one_row)
    return RowDetails(
        f"With hard gates it reaches the leaves {', '.join(map(str, leaves))}, one in each "
        f"tree{in_bag}.\n"
        f"On average they give {shares.max():.3f} to {model.classes_[shares.argmax()]}."
    )


def structure(model: TrainedModel, inputs: Any) -> list[Section]:
    if model.config.head != "forest":
        return []
    model, in_bag = first_of_bag(model)
    hard = model.target_encoder.decode(hard_routing(model, inputs).probabilities)
    note = (
        "How the gates' values were spread during training. Making every gate hard leaves "
        f"{(hard == model.predict(inputs)).mean():.1%} of these rows' predictions as they are."
    )
    title = f"The {model.config.n_trees} trees of depth {model.config.depth}{in_bag}"
    return [Section(title, note, figure=draw_sharpening(model))]
