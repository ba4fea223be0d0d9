"""The blend's part of an explanation: what each member says, and how much that counts."""

import numpy as np

from tabtree._utils.escaping import plain_number
from tabtree.core import bags
from tabtree.core.trained_model import TrainedModel
from tabtree.data.encoding.layout import Inputs
from tabtree.models import explanation
from tabtree.models.blend.members import member_models, member_table, weighted_members
from tabtree.models.explanation import RowDetails, Section


def explain_row(model: TrainedModel, one_row: Inputs) -> RowDetails:
    """Says what each member predicts for a row.

    Args:
        model: A trained blend.
        one_row: A table of one row.

    Returns:
        The details, with a line of text for each member, from the heaviest down.
    """
    encoded, lines = model.encoder.encode(one_row), []
    likeliest = int(model.predict_encoded(encoded)[0].argmax())
    members = weighted_members(bags.members_of(model.fitted))
    for member in sorted(members, key=lambda member: -member.weight):
        outputs = bags.predictor(member.model, member.folds)(encoded)
        if model.fitted.task.gives_probabilities:
            verdict = (
                f"gives {model.classes_[likeliest]} the probability {outputs[0, likeliest]:.3f}"
            )
        else:
            values = np.ravel(model.target_encoder.decode(outputs))
            verdict = "predicts " + ", ".join(plain_number(value, 4) for value in values)
        label = model.config.labels[member.number]
        lines.append(f"{label}, with {member.weight:.0%} of the weight, {verdict}.")
    return RowDetails("\n".join(lines))


def structure(model: TrainedModel, inputs: Inputs) -> list[Section]:
    """Lists the members, and lets each describe its model of the first fold.

    Args:
        model: A trained blend.
        inputs: Rows that the members may look at.

    Returns:
        Sections for the page of `tabtree explain`.
    """
    note = (
        "The prediction is a weighted mean of these models. Each was scored on rows that it did "
        "not train on, and those scores chose the weights. A member that adds nothing has none."
    )
    table = member_table(model).rename_axis(None).to_string(float_format="{:.4f}".format)
    sections = [Section("The blend's members", note, table)]
    for label, (first, *_) in member_models(model).items():
        for section in explanation.structure(first, inputs):
            sections.append(section._replace(title=f"{section.title} of {label}'s first model"))
    return sections
