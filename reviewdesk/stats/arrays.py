"""Array type aliases."""

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.intp]  # indices, or one integer code for each case
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
