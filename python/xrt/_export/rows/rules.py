"""The rule for each primitive. One that is not listed counts as mixing rows."""

from collections.abc import Callable

from xrt._export.rows import arithmetic, control, indexing, layout
from xrt._export.rows.steps import Mixing, Step, View


def _transpose(view: View) -> Step:
    [operand] = view.node.operands
    if operand.kind == "dot_general":
        return arithmetic.product(view, operand, list(view.node.parameters["permutation"]))
    return layout.transpose(view)


_ELEMENTWISE = """
abs acos acosh acospi add add_any and asin asinh asinpi atan atan2 atan2pi atanh atanpi bessel_i0e bessel_i1e
cbrt ceil clamp clz complex conj cos cosh cospi digamma div eq eq_to erf erf_inv erfc exp exp2 exp2m1 expm1
floor fma fmuladd ge gt igamma igamma_grad_a igammac imag integer_pow is_finite le le_to lgamma log log1p log2
log2p1 logistic lt lt_to max min mul mulhi ne neg nextafter not one_minus_square or philox2x32 philox4x32
polygamma polynomial population_count pow random_gamma_grad real reduce_precision regularized_incomplete_beta
rem round rsqrt select_n shift_left shift_right_arithmetic shift_right_logical sign sin sinh sinpi sqrt square
sub tan tanh tanpi threefry2x32 threefry4x32 xor zeta
"""
_IDENTITIES = """
copy copy_p device_put layout_constraint name optimization_barrier pvary random_clone relayout reshard
sharding_constraint stage stop_gradient
"""
_MATRICES = "cholesky eig eigh geqp3 geqrf hessenberg householder_product lu ormqr qr schur svd tridiagonal"
_WINDOWS = """
reduce_window reduce_window_max reduce_window_min reduce_window_sum
select_and_gather_add select_and_scatter_add
"""
_COLLECTIVES = "all_gather all_gather_invariant pmax pmin ppermute psum psum_invariant reduce_scatter"

_GROUPS: dict[str, Callable[[View], Step]] = {
    "@input": control.argument,
    "@branch": control.branch,
    "@carry": control.carry,
    "@exit": control.loop_exit,
    "@element": control.element,
    "@stacked": control.stacked,
    "@shard": control.shard,
    "@unshard": control.unshard,
    "@constant": layout.constant,
    _IDENTITIES: layout.identity,
    "iota": layout.iota,
    "empty empty2": layout.empty,
    "broadcast_in_dim": layout.broadcast_in_dim,
    "tile": layout.tile,
    "transpose": _transpose,
    "reshape squeeze": layout.reshape,
    "slice": layout.static_slice,
    "split": layout.split,
    "dynamic_slice dynamic_update_slice": layout.dynamic_slice,
    "concatenate": layout.concatenate,
    "stack": layout.stack,
    "unstack": layout.unstack,
    "pad": layout.pad,
    "gather": indexing.gather,
    "scatter scatter-add scatter-max scatter-min scatter-mul scatter-sub": indexing.scatter,
    _ELEMENTWISE: arithmetic.elementwise,
    "convert_element_type": arithmetic.convert,
    "bitcast_convert_type random_wrap random_unwrap": arithmetic.bitcast,
    "random_bits random_gamma random_poisson random_seed random_split": arithmetic.per_key,
    "random_fold_in": arithmetic.fold_in,
    "argmax argmin reduce reduce_and reduce_max reduce_min reduce_or": arithmetic.reduce,
    "reduce_prod reduce_sum reduce_xor": arithmetic.reduce,
    "approx_top_k cumlogsumexp cummax cummin cumprod cumsum sort top_k": arithmetic.on_one_axis,
    "rev": arithmetic.reverse,
    _WINDOWS: arithmetic.window,
    "fft": arithmetic.fft,
    _MATRICES: arithmetic.matrices,
    "lu_pivots_to_permutation tridiagonal_solve": arithmetic.vectors,
    "triangular_solve": arithmetic.triangular_solve,
    "dot_general": arithmetic.dot_general,
    "conv_general_dilated": arithmetic.convolution,
    "dot_product_attention_fwd dot_product_attention_fwd_wrapper": arithmetic.fused_attention,
    _COLLECTIVES: arithmetic.collective,
    "axis_index": control.axis_index,
}
RULES = {name: rule for names, rule in _GROUPS.items() for name in names.split()}


def step(view: View) -> Step:
    if 0 in view.node.shape:
        return layout.empty(view)
    if view.node.kind not in RULES:
        raise Mixing("is an operation that the proof cannot see into")
    return RULES[view.node.kind](view)
