"""The estimators' defaults as the settings of runs."""

import tabtree
from tabtree.runs.experiment import defaults_of

# A bag holds out its own folds, and the others a tenth of the training rows.
BAG_FOLDS, A_TENTH = {"data.max_validation_rows": 0}, {"data.hold_out": 0.1}
BLEND = defaults_of(tabtree.BlendClassifier()) | BAG_FOLDS
GROVE = defaults_of(tabtree.GroveClassifier()) | BAG_FOLDS
DOFEN = defaults_of(tabtree.DOFENClassifier()) | A_TENTH
LCN = defaults_of(tabtree.LCNClassifier()) | A_TENTH
ELCN = defaults_of(tabtree.ELCNClassifier()) | A_TENTH
ELCN_OF_MOLECULES = defaults_of(tabtree.ELCNClassifier(), sparse=True) | BAG_FOLDS
SBN = defaults_of(tabtree.SBNClassifier()) | BAG_FOLDS
DNDF = defaults_of(tabtree.DNDFClassifier()) | A_TENTH
TREEG = defaults_of(tabtree.TreeGClassifier())
QUICK = {"data.name": "sklearn/wine", "model.epochs": 10}
