"""TREE-G as estimators: of whole graphs, and of the vertices of one graph."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from tabtree.core.trained_model import TrainedModel
from tabtree.data.dataset import from_polars
from tabtree.data.encoding.layout import Inputs
from tabtree.data.encoding.targets import Targets
from tabtree.data.examples import Examples
from tabtree.data.graphs.graph import vertex_places
from tabtree.data.graphs.sets import GraphSet, Vertices
from tabtree.errors import InputError
from tabtree.estimators import defaults
from tabtree.estimators.base import Estimator, are_given
from tabtree.estimators.targets import classes_of, default_score
from tabtree.models import treeg
from tabtree.models.explanation import Explanation, explain

GraphLike: TypeAlias = Any  # a `Graph`, a networkx graph, or an object with `edge_index` and `x`
VertexList: TypeAlias = ArrayLike | Sequence[str]  # numbers, a boolean mask, or networkx names


class _TreeG(Estimator):
    _defaults: ClassVar = defaults.TREEG
    _per_vertex: ClassVar[bool]

    def rules(self, tree: int = 0) -> str:
        """Writes out one tree.

        Args:
            tree: The tree's number, from 0.

        Returns:
            Its tests and its leaves' values, as nested if/else.
        """
        return treeg.rules(self._model, tree)

    @classmethod
    def _around(cls, model: TrainedModel) -> Self:
        if getattr(model.encoder, "per_vertex", cls._per_vertex) != cls._per_vertex:
            kind = "whole graphs" if cls._per_vertex else "vertices"
            raise InputError(f"This model predicts {kind}, unlike {cls.__name__}.")
        return super()._around(model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


class _OfGraphs(_TreeG):
    _per_vertex = False

    def fit(
        self,
        X: Inputs,
        y: Targets,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Inputs | None = None,
        y_val: Targets | None = None,
        groups: ArrayLike | None = None,
        order_by: ArrayLike | None = None,
    ) -> Self:
        """Fits the trees to whole graphs.

        Args:
            X: A list of `Graph`s, networkx graphs, objects with `edge_index` and `x`, or SMILES.
            y: [graphs], or for several labels [graphs, labels], in which NaN is a missing one.
            sample_weight: [graphs]: how much each graph counts.
            X_val: Validation graphs, which choose the number of rounds. By default some of X do.
            y_val: Their targets.
            groups: [graphs]: each graph's group. Whole groups are held out.
            order_by: [graphs]: each graph's date or number in time. The latest are held out.

        Returns:
            The estimator itself.
        """
        X = from_polars(X)
        as_rows = from_polars if self._smiles_column(X) else GraphSet.of
        validation = None
        if are_given(X_val=X_val, y_val=y_val):
            validation = Examples(as_rows(X_val), y_val)
        return self._fit(Examples(as_rows(X), y, sample_weight, groups, order_by), validation)

    def predict(self, X: Inputs) -> np.ndarray:
        """Predicts a class label or a regression target for each graph.

        Args:
            X: A list of graphs, as `fit` takes them.

        Returns:
            [graphs], or for several labels [graphs, labels].
        """
        return self._model.predict(X)

    def score(self, X: Inputs, y: Targets, sample_weight: ArrayLike | None = None) -> float:
        """Scores the predictions for some graphs, leaving out any missing labels.

        Args:
            X: A list of graphs, as `fit` takes them.
            y: Their true targets.
            sample_weight: [graphs]: how much each graph counts.

        Returns:
            A classifier's accuracy, or a regressor's R².
        """
        return default_score(self._model, self.predict(X), y, sample_weight)

    def embed(self, X: Inputs) -> np.ndarray:
        """Marks the leaves that each graph reaches.

        Args:
            X: A list of graphs, as `fit` takes them.

        Returns:
            [graphs, leaves of all trees], with a 1 for each tree.
        """
        return self._model.embed(X)

    def explain(self, X: Inputs, row: int = 0) -> Explanation:
        """Explains one graph's prediction by the importance of its vertices.

        Args:
            X: A list of graphs, as `fit` takes them.
            row: The position of the graph to explain.

        Returns:
            The explanation. Print it, or call its `draw()` to see it on the graph.
        """
        return explain(self._model, X, row)


class TreeGClassifier(ClassifierMixin, _OfGraphs):
    """Classifies whole graphs with TREE-G, boosted trees whose splits follow walks.

    A split spreads one feature along the walks within a subset of the vertices, aggregates it, and
    compares the result with a threshold (Bechler-Speicher et al., AAAI 2024).

    Example:
        >>> import networkx
        >>> import tabtree
        >>> sizes = range(5, 25)
        >>> graphs = [*map(networkx.path_graph, sizes), *map(networkx.wheel_graph, sizes)]
        >>> model = tabtree.TreeGClassifier(n_rounds=10, random_state=0)
        >>> model = model.fit(graphs, ["path"] * 20 + ["wheel"] * 20)
        >>> model.predict([networkx.wheel_graph(30)]).tolist()
        ['wheel']
    """

    _model_name = "treeg"
    score = _OfGraphs.score  # the mixin's takes no missing targets

    @property
    def classes_(self) -> np.ndarray:
        """The class, or the label's name, that each column of `predict_proba` stands for."""
        return classes_of(self._model)

    def predict_proba(self, X: Inputs) -> np.ndarray:
        """Predicts the probability of each class, or of each of several labels.

        Args:
            X: A list of graphs, as `fit` takes them.

        Returns:
            [graphs, classes], in the order of `classes_`.
        """
        return self._probabilities(X)


class TreeGRegressor(RegressorMixin, _OfGraphs):
    """Predicts a number for each graph with TREE-G, boosted trees whose splits follow walks.

    A split spreads one feature along the walks within a subset of the vertices, aggregates it, and
    compares the result with a threshold (Bechler-Speicher et al., AAAI 2024).

    Example:
        >>> import networkx
        >>> import tabtree
        >>> sizes = range(5, 25)
        >>> graphs = [networkx.path_graph(size) for size in sizes]
        >>> model = tabtree.TreeGRegressor(n_rounds=20, random_state=0).fit(graphs, list(sizes))
        >>> model.score(graphs, list(sizes)) > 0.8
        True
    """

    _model_name = "treeg"
    score = _OfGraphs.score  # the mixin's takes no missing targets

    def predict_interval(self, X: Inputs, coverage: float = 0.9) -> np.ndarray:
        """Predicts a conformal interval for each graph, from the errors on held-out graphs.

        Args:
            X: A list of graphs, as `fit` takes them.
            coverage: The share of new graphs' targets that should lie between the ends.

        Returns:
            [graphs, 2]: the lower and the upper end.
        """
        return self._model.predict_interval(X, coverage)


class _OfVertices(_TreeG):
    _per_vertex = True

    def fit(
        self,
        graph: GraphLike,
        y: Targets,
        sample_weight: ArrayLike | None = None,
        *,
        vertices: VertexList | None = None,
        vertices_val: VertexList | None = None,
        y_val: Targets | None = None,
        groups: ArrayLike | None = None,
        order_by: ArrayLike | None = None,
    ) -> Self:
        """Fits the trees to some vertices of a graph. Walks see the whole graph.

        Args:
            graph: A `Graph`, a networkx graph, or an object with `edge_index` and `x`.
            y: The targets: y[i] belongs to vertices[i].
            sample_weight: How much each of those vertices counts.
            vertices: The training vertices, as numbers, a boolean mask, or a networkx graph's text
                names. By default all.
            vertices_val: Validation vertices, which choose the number of rounds. By default some
                of the training vertices do.
            y_val: Their targets.
            groups: Each training vertex's group. Whole groups are held out.
            order_by: Each training vertex's date or number in time. The latest are held out.

        Returns:
            The estimator itself.
        """
        rows, validation = Vertices.of(graph, vertices), None
        if are_given(vertices_val=vertices_val, y_val=y_val):
            validation = Examples(
                Vertices.of(rows.graph, vertex_places(graph, vertices_val)), y_val
            )
        return self._fit(Examples(rows, y, sample_weight, groups, order_by), validation)

    def predict(self, graph: GraphLike, vertices: VertexList | None = None) -> np.ndarray:
        """Predicts a class label or a regression target for each vertex.

        Args:
            graph: The graph of `fit`, or another with the same features.
            vertices: The vertices to predict, as `fit` takes them. By default all.

        Returns:
            [vertices].
        """
        return self._model.predict(Vertices.of(graph, vertices))

    def embed(self, graph: GraphLike, vertices: VertexList | None = None) -> np.ndarray:
        """Marks the leaves that each vertex reaches.

        Args:
            graph: The graph of `fit`, or another with the same features.
            vertices: The vertices to predict, as `fit` takes them. By default all.

        Returns:
            [vertices, leaves of all trees], with a 1 for each tree.
        """
        return self._model.embed(Vertices.of(graph, vertices))

    def score(
        self,
        graph: GraphLike,
        y: Targets,
        sample_weight: ArrayLike | None = None,
        vertices: VertexList | None = None,
    ) -> float:
        """Scores the predictions for some vertices.

        Args:
            graph: The graph of `fit`, or another with the same features.
            vertices: The vertices to predict, as `fit` takes them. By default all.
            y: Their true targets.
            sample_weight: How much each of them counts.

        Returns:
            A classifier's accuracy, or a regressor's R².
        """
        return default_score(self._model, self.predict(graph, vertices), y, sample_weight)

    def explain(self, graph: GraphLike, vertex: int) -> Explanation:
        """Explains one vertex's prediction by the importance of all vertices for it.

        Args:
            graph: The graph of `fit`, or another with the same features.
            vertex: The vertex to explain.

        Returns:
            The explanation. Print it, or call its `draw()` to see it on the graph.
        """
        return explain(self._model, Vertices.of(graph, [vertex]), 0)


class TreeGVertexClassifier(ClassifierMixin, _OfVertices):
    """Classifies the vertices of one graph with TREE-G, boosted trees whose splits follow walks.

    A split spreads one feature along the walks within a subset of the vertices, and compares what
    reaches each vertex with a threshold (Bechler-Speicher et al., AAAI 2024).

    Example:
        >>> import networkx
        >>> import tabtree
        >>> graph = networkx.balanced_tree(2, 5)
        >>> is_leaf = [degree == 1 for _, degree in graph.degree]
        >>> model = tabtree.TreeGVertexClassifier(n_rounds=10, random_state=0)
        >>> model = model.fit(graph, is_leaf[::2], vertices=range(0, 63, 2))
        >>> model.predict(graph, vertices=[5, 61]).tolist()
        [False, True]
    """

    _model_name = "treeg"
    score = _OfVertices.score

    @property
    def classes_(self) -> np.ndarray:
        """The class, or the label's name, that each column of `predict_proba` stands for."""
        return classes_of(self._model)

    def predict_proba(self, graph: GraphLike, vertices: VertexList | None = None) -> np.ndarray:
        """Predicts the probability of each class for each vertex.

        Args:
            graph: The graph of `fit`, or another with the same features.
            vertices: The vertices to predict, as `fit` takes them. By default all.

        Returns:
            [vertices, classes], in the order of `classes_`.
        """
        return self._probabilities(Vertices.of(graph, vertices))


class TreeGVertexRegressor(RegressorMixin, _OfVertices):
    """Predicts a number for each vertex with TREE-G, boosted trees whose splits follow walks.

    A split spreads one feature along the walks within a subset of the vertices, and compares what
    reaches each vertex with a threshold (Bechler-Speicher et al., AAAI 2024).

    Example:
        >>> import networkx
        >>> import tabtree
        >>> graph = networkx.balanced_tree(2, 5)
        >>> degrees = [degree for _, degree in graph.degree]
        >>> model = tabtree.TreeGVertexRegressor(n_rounds=20, random_state=0).fit(graph, degrees)
        >>> model.score(graph, degrees) > 0.8
        True
    """

    _model_name = "treeg"
    score = _OfVertices.score

    def predict_interval(
        self, graph: GraphLike, vertices: VertexList | None = None, coverage: float = 0.9
    ) -> np.ndarray:
        """Predicts a conformal interval for each vertex, from the errors on held-out vertices.

        Args:
            graph: The graph of `fit`, or another with the same features.
            vertices: The vertices to predict, as `fit` takes them. By default all.
            coverage: The share of the vertices' targets that should lie between the ends.

        Returns:
            [vertices, 2]: the lower and the upper end.
        """
        return self._model.predict_interval(Vertices.of(graph, vertices), coverage)
