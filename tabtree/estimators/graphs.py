"""TREE-G as estimators: of whole graphs, and of the vertices of one graph."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from tabtree.core.trained_model import TrainedModel
from tabtree.data.dataset import from_polars
from tabtree.data.examples import Examples
from tabtree.data.graphs.graph import vertex_places
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.errors import InputError
from tabtree.estimators import defaults
from tabtree.estimators.base import Estimator, are_given
from tabtree.models import treeg
from tabtree.models.explanation import Explanation, explain


class _TreeG(Estimator):
    _defaults: ClassVar = defaults.TREEG
    _per_vertex: ClassVar[bool]

    def rules(self, tree: int = 0) -> str:
        """One tree as nested if/else."""
        return treeg.rules(self._model, tree)

    @classmethod
    def _around(cls, model: TrainedModel) -> Self:
        if getattr(model.encoder, "per_vertex", cls._per_vertex) != cls._per_vertex:
            kind = "whole graphs" if cls._per_vertex else "vertices"
            raise InputError(f"This model predicts {kind}, unlike {cls.__name__}.")
        return super()._around(model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


class _OfGraphs(_TreeG):
    _per_vertex = False

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        order_by: Any = None,
    ) -> Self:
        """X lists `Graph`s, networkx graphs, objects with `edge_index` and `x`, or SMILES."""
        X = from_polars(X)
        as_rows = from_polars if self._smiles_column(X) else GraphSet.of
        held = Examples(as_rows(X_val), y_val) if are_given(X_val=X_val, y_val=y_val) else None
        return self._fit(Examples(as_rows(X), y, sample_weight, groups, order_by), held)

    def predict(self, X: Any) -> np.ndarray:
        return self._model.predict(X)

    def embed(self, X: Any) -> np.ndarray:
        """[graphs, leaves of all trees]: 1 at each leaf that the graph reaches."""
        return self._model.embed(X)

    def explain(self, X: Any, row: int = 0) -> Explanation:
        """The importance of each vertex of the graph X[row]. `draw()` shows it on the graph."""
        return explain(self._model, X, row)


class TreeGClassifier(ClassifierMixin, _OfGraphs):
    """Boosted trees that classify graphs. `docs/treeg.md` lists the parameters."""

    _model_name = "treeg"

    @property
    def classes_(self) -> np.ndarray:
        return self._model.classes_

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._probabilities(X)


class TreeGRegressor(RegressorMixin, _OfGraphs):
    """Boosted trees that predict a number per graph. `docs/treeg.md` lists the parameters."""

    _model_name = "treeg"

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """[graphs, 2]: ends that hold this share of new graphs' targets, by the held-out errors."""
        return self._model.predict_interval(X, coverage)


class _OfVertices(_TreeG):
    """`vertices` are places, a boolean mask or a networkx graph's text names. By default all."""

    _per_vertex = True

    def fit(
        self,
        graph: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        vertices: Any = None,
        vertices_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        order_by: Any = None,
    ) -> Self:
        """y[i] belongs to vertices[i]. Walks see the whole graph."""
        rows, held = Vertices.of(graph, vertices), None
        if are_given(vertices_val=vertices_val, y_val=y_val):
            held = Examples(Vertices.of(rows.graph, vertex_places(graph, vertices_val)), y_val)
        return self._fit(Examples(rows, y, sample_weight, groups, order_by), held)

    def predict(self, graph: Any, vertices: Any = None) -> np.ndarray:
        return self._model.predict(Vertices.of(graph, vertices))

    def embed(self, graph: Any, vertices: Any = None) -> np.ndarray:
        """[vertices, leaves of all trees]: 1 at each leaf that the vertex reaches."""
        return self._model.embed(Vertices.of(graph, vertices))

    def score(self, graph: Any, y: Any, sample_weight: Any = None, vertices: Any = None) -> float:
        """Accuracy, or R²."""
        metric = accuracy_score if self._task() == "classification" else r2_score
        return float(metric(y, self.predict(graph, vertices), sample_weight=sample_weight))

    def explain(self, graph: Any, vertex: int) -> Explanation:
        """The importance of each vertex for this one. `draw()` shows it on the graph."""
        return explain(self._model, Vertices.of(graph, [vertex]), 0)


class TreeGVertexClassifier(ClassifierMixin, _OfVertices):
    """Boosted trees that classify vertices. `docs/treeg.md` lists the parameters."""

    _model_name = "treeg"
    score = _OfVertices.score

    @property
    def classes_(self) -> np.ndarray:
        return self._model.classes_

    def predict_proba(self, graph: Any, vertices: Any = None) -> np.ndarray:
        return self._probabilities(Vertices.of(graph, vertices))


class TreeGVertexRegressor(RegressorMixin, _OfVertices):
    """Boosted trees that predict a number per vertex. `docs/treeg.md` lists the parameters."""

    _model_name = "treeg"
    score = _OfVertices.score

    def predict_interval(self, graph: Any, vertices: Any = None, coverage: float = 0.9) -> Any:
        """[vertices, 2]: ends that hold this share of the targets, by the held-out errors."""
        return self._model.predict_interval(Vertices.of(graph, vertices), coverage)
