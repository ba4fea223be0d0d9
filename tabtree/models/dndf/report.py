"""dNDF's part of an explanation: a row's leaves, and how the gates sharpened."""

from tabtree.core.trained_model import TrainedModel
from tabtree.data.encoding.layout import Inputs
from tabtree.models.dndf.explain import draw_sharpening, hard_routing
from tabtree.models.explanation import RowDetails, Section, first_of_bag


def explain_row(model: TrainedModel, one_row: Inputs) -> RowDetails:
    """Returns the leaves that the row reaches under hard gates, and what they predict."""
    if model.config.head != "forest":
        return RowDetails()
    model, in_bag = first_of_bag(model)
    (leaves,), (probabilities,) = hard_routing(model, one_row)
    likeliest = model.classes_[probabilities.argmax()]
    return RowDetails(
        f"With hard gates it reaches the leaves {', '.join(map(str, leaves))}, one in each "
        f"tree{in_bag}.\n"
        f"On average they give {probabilities.max():.3f} to {likeliest}."
    )


def structure(model: TrainedModel, inputs: Inputs) -> list[Section]:
    """Returns a section on how sharp the gates became, unless the head is a softmax."""
    if model.config.head != "forest":
        return []
    model, in_bag = first_of_bag(model)
    hard_predictions = model.target_encoder.decode(hard_routing(model, inputs).probabilities)
    agreement = (hard_predictions == model.predict(inputs)).mean()
    note = (
        "How the gates' values were spread during training. Making every gate hard leaves "
        f"{agreement:.1%} of these rows' predictions as they are."
    )
    title = f"The {model.config.n_trees} trees of depth {model.config.depth}{in_bag}"
    return [Section(title, note, figure=draw_sharpening(model))]
