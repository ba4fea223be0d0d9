"""The one way in: choosing and fitting the encoder for a user's inputs."""

from typing import Any

import scipy.sparse

from tabtree.data.encoding import Encoder, Scaling
from tabtree.data.images import ImageEncoder
from tabtree.data.sparse_rows import SparseEncoder
from tabtree.data.tables import TableEncoder

ENCODERS: dict[str, type[Encoder]] = {
    cls.kind: cls for cls in (TableEncoder, SparseEncoder, ImageEncoder)
}


def fit_encoder(inputs: Any, scaling: Scaling) -> Encoder:
    if scipy.sparse.issparse(inputs):
        return SparseEncoder.fit(inputs, scaling)
    if getattr(inputs, "ndim", 2) in (3, 4):
        return ImageEncoder.fit(inputs)
    return TableEncoder.fit(inputs, scaling)
