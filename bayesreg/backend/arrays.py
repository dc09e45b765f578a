"""Short names for the types of NumPy arrays."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type Positions = NDArray[np.int_]
