"""When two results of one of JAX's primitives agree."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

# By the bits in the type's mantissa. They are relative to the expected element, or to the typical one if that
# is larger.
_TOLERANCES = {7: 4e-2, 10: 5e-3, 23: 2e-5, 52: 1e-11}
_NARROW_TOLERANCE, _TF32_TOLERANCE = 0.3, 3e-3
# XLA multiplies f32 in TF32 on a GPU unless it is told otherwise.
_TF32_GROUPS = ("dot_general", "conv_general_dilated", "custom_linear_solve")
# The error of a factorisation goes with the largest element, and with the matrix's condition.
_FACTORISATIONS = ("cholesky", "eigh", "lu", "qr", "svd", "triangular_solve")


def _adjoint(matrix: Any) -> Any:
    return np.swapaxes(matrix, -1, -2).conj()


def _unique_form(group: str, arrays: Sequence[Any]) -> Sequence[Any]:
    """Factors are unique only up to signs and order, so what they multiply to is compared."""
    if group == "cholesky":
        # The primitive leaves the other triangle undefined.
        return [np.tril(arrays[0])]
    if group == "svd" and len(arrays) == 3:
        s, u, vt = arrays
        return [s, (u[..., : s.shape[-1]] * s[..., None, :]) @ vt[..., : s.shape[-1], :]]
    if group == "eigh":
        vectors, values = arrays
        return [values, (vectors * values[..., None, :]) @ _adjoint(vectors)]
    if group == "qr":
        q, r = arrays
        return [q @ r, _adjoint(q) @ q, abs(r)]
    return arrays


def _mismatches(group: str, actual: Any, expected: Any) -> Any:
    if expected.dtype.kind in "biu" or "int" in expected.dtype.name:
        return actual != expected
    tolerance = _TOLERANCES.get(ml_dtypes.finfo(expected.dtype).nmant, _NARROW_TOLERANCE)
    if group in _TF32_GROUPS and expected.dtype.name in ("float32", "complex64"):
        tolerance = _TF32_TOLERANCE
    actual, expected = actual.astype(complex), expected.astype(complex)
    finite = abs(expected[np.isfinite(expected)])
    typical = 0 if not finite.size else 10 * finite.max() if group in _FACTORISATIONS else np.median(finite)
    return ~np.isclose(actual, expected, rtol=tolerance, atol=tolerance * max(typical, 1e-3), equal_nan=True)


def difference(group: str, actual: Sequence[Any], expected: Sequence[Any]) -> str | None:
    """None if they agree."""
    forms = [[(array.dtype.name, array.shape) for array in each] for each in (actual, expected)]
    if forms[0] != forms[1]:
        return f"got {forms[0]}, expected {forms[1]}"
    if group == "rng_uniform":
        # It takes no key, so no two runs agree.
        return None
    pairs = zip(_unique_form(group, actual), _unique_form(group, expected), strict=True)
    for index, (got, wanted) in enumerate(pairs):
        if (bad := _mismatches(group, got, wanted)).any():
            first = f"got {got[bad].flat[0]}, expected {wanted[bad].flat[0]}"
            return f"result {index}: {bad.sum()} of {bad.size} differ; {first}"
    return None
