"""Types of numpy arrays, and of array-like columns."""

from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

type BoolArray = NDArray[np.bool_]
type Float32Array = NDArray[np.float32]
type Float64Array = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
type Int8Array = NDArray[np.int8]
type Int32Array = NDArray[np.int32]
type Int64Array = NDArray[np.int64]
type UInt8Array = NDArray[np.uint8]
type UInt16Array = NDArray[np.uint16]
type UInt32Array = NDArray[np.uint32]
type UInt64Array = NDArray[np.uint64]


class Column(Protocol):
    """One row per image id, as an array or in storage. `np.asarray` loads all rows."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __array__(self) -> NDArray[Any]: ...
    def __getitem__(self, row_slice: slice, /) -> NDArray[Any]: ...
    def take(self, rows: NDArray[Any], /, axis: Literal[0]) -> NDArray[Any]: ...
