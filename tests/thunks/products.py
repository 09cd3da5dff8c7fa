"""Encodes matrix products and triangular solves. Matrices have a leading batch dimension."""

from typing import Any

import numpy as np

from tests.support.encode import copy, thunk
from tests.support.protos import Buffer
from tests.thunks.arrays import Arrays, draw, wide

Fields = dict[str, Any]

ROWS, COLUMNS = (0, 1, 2), (0, 2, 1)
HIGHEST = 2


def layout(buffer: Buffer, **changes: Any) -> Fields:
    batch, rows, columns = buffer.shape.dimensions
    is_row_major = buffer.shape.minor_to_major[0] == 2
    return {
        "order": "order_row_major" if is_row_major else "order_column_major",
        "num_rows": rows,
        "num_cols": columns,
        "batch_size": batch,
        "leading_dim_stride": columns if is_row_major else rows,
        "batch_stride": rows * columns if batch > 1 else 0,
        "dtype": buffer.shape.type,
        **changes,
    }


def config(a: Buffer, b: Buffer, c: Buffer, d: Buffer, **fields: Any) -> Fields:
    layouts = {
        "lhs_layout": layout(a),
        "rhs_layout": layout(b),
        "c_layout": layout(c),
        "output_layout": layout(d),
    }
    return {**layouts, "alpha_real": 1, "compute_precision": HIGHEST, **fields}


def gemm(a: Buffer, b: Buffer, d: Buffer, settings: Fields | None = None, **fields: Any) -> Any:
    described = config(a, b, d, d, **(settings or {}))
    return thunk("gemm", gemm_config=described, lhs_buffer=a, rhs_buffer=b, output_buffer=d, **fields)


def matmul(
    a: Buffer, b: Buffer, d: Buffer, settings: Fields | None = None, c: Buffer | None = None, **fields: Any
) -> Any:
    described = config(a, b, c or d, d, **(settings or {}))
    return thunk("cublas_lt_matmul", gemm_config=described, a=a, b=b, c=c or d, d=d, **fields)


def add_solve(
    program: Arrays,
    kind: str,
    batch: int,
    transposition: str = "no_transpose",
    room: int = 0,
    **options: bool,
) -> None:
    order = 5 if options.get("left_side") else 3
    a, b = draw(kind, batch, order, order), draw(kind, batch, 5, 3)
    a += 4 * np.eye(order, dtype=a.dtype)
    used = wide(np.tril(a) if options.get("lower") else np.triu(a))
    if options.get("unit_diagonal"):
        used[:, range(order), range(order)] = 1
    inverse = np.linalg.inv(
        {"no_transpose": used, "transpose": used.mT, "adjoint": used.conj().mT}[transposition]
    )
    x = program.expect(kind, inverse @ b if options.get("left_side") else b @ inverse, COLUMNS)
    buffers: Fields = {
        "a_buffer": program.given(a, COLUMNS),
        "temp_buffer": program.temporary(f"u8[{room or 16 * batch}]"),
    }
    solve = thunk(
        "triangular_solve", options={"transpose_a": transposition, **options}, b_buffer=x, **buffers
    )
    program.add(copy(program.given(b, COLUMNS), x), solve)
