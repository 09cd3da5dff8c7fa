"""Encodes matrix products. Matrices have a leading batch dimension."""

from tests.support.encode import thunk

ROWS, COLUMNS = (0, 1, 2), (0, 2, 1)
HIGHEST = 2


def layout(buffer, **changes):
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


def config(a, b, c, d, **fields):
    layouts = {
        "lhs_layout": layout(a),
        "rhs_layout": layout(b),
        "c_layout": layout(c),
        "output_layout": layout(d),
    }
    return {**layouts, "alpha_real": 1, "compute_precision": HIGHEST, **fields}


def gemm(a, b, d, settings=None, **fields):
    described = config(a, b, d, d, **(settings or {}))
    return thunk("gemm", gemm_config=described, lhs_buffer=a, rhs_buffer=b, output_buffer=d, **fields)


def matmul(a, b, d, settings=None, c=None, **fields):
    described = config(a, b, c or d, d, **(settings or {}))
    return thunk("cublas_lt_matmul", gemm_config=described, a=a, b=b, c=c or d, d=d, **fields)
