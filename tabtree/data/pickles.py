"""Reading the pickles that some data sets come in, without running what they name."""

import codecs
import collections
import gzip
import pickle
from typing import IO, Any

import numpy as np
import scipy.sparse

from tabtree.errors import InputError

_RECONSTRUCT, _FROM_BUFFER = np.empty(0).__reduce__()[0], np.empty(1).__reduce_ex__(5)[0]
_ALLOWED = {
    "numpy.ndarray": np.ndarray,
    "numpy.dtype": np.dtype,
    "numpy.core.multiarray._reconstruct": _RECONSTRUCT,
    "numpy._core.multiarray._reconstruct": _RECONSTRUCT,
    "numpy.core.numeric._frombuffer": _FROM_BUFFER,
    "numpy._core.numeric._frombuffer": _FROM_BUFFER,
    "scipy.sparse.csr.csr_matrix": scipy.sparse.csr_matrix,
    "scipy.sparse._csr.csr_matrix": scipy.sparse.csr_matrix,
    "collections.defaultdict": collections.defaultdict,
    "__builtin__.list": list,
    "builtins.list": list,
    "_codecs.encode": codecs.encode,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """Returns an allowed class or function, and refuses any other."""
        if f"{module}.{name}" not in _ALLOWED:
            raise InputError(f"A data file asks to run {module}.{name}; only arrays are allowed.")
        return _ALLOWED[f"{module}.{name}"]


def read_array_pickle(file: IO[bytes] | gzip.GzipFile) -> Any:
    """Loads a pickle that holds only arrays, sparse matrices and plain containers."""
    return _Unpickler(file, encoding="latin1").load()  # latin1 reads Python 2's arrays
