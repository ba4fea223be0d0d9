"""The blend: models of different kinds on the same folds, weighted on held-out rows."""

from tabtree.models.blend.config import Config
from tabtree.models.blend.fit import BlendFit, fit
from tabtree.models.blend.members import bag_predictor as bag_predictor
from tabtree.models.blend.members import member_models, member_table, predict
from tabtree.models.blend.members import weighted_members as weighted_members

cross_fit_class = BlendFit

__all__ = ["Config", "fit", "member_models", "member_table", "predict"]
