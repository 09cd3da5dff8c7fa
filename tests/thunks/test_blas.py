"""gemm, cuBLASLt matmul and triangular solve, against NumPy."""

import itertools

import numpy as np
import pytest

from tests.support.encode import copy
from tests.thunks.arrays import Arrays, draw, wide
from tests.thunks.products import COLUMNS, ROWS, add_solve, gemm, layout, matmul

both = pytest.mark.parametrize("product", [gemm, matmul])


def operands(program, kind="f32", result=None):
    a, b = draw(kind, 1, 16, 32), draw(kind, 1, 32, 48)
    d = program.expect(result or kind, wide(a) @ wide(b))
    return program.given(a), program.given(b, COLUMNS), d


@both
def test_every_layout_with_batches_and_broadcasts(xrt, mode, product):
    program = Arrays()
    for *orders, batches in itertools.product(*[(ROWS, COLUMNS)] * 3, [(1, 1), (3, 3), (1, 3), (3, 1)]):
        a, b = draw("f32", batches[0], 5, 7), draw("f32", batches[1], 7, 3)
        d = program.expect("f32", wide(a) @ b, orders[2])
        program.add(product(program.given(a, orders[0]), program.given(b, orders[1]), d))
    program.check(xrt, mode)


@both
def test_every_type(xrt, mode, product):
    program = Arrays()
    same = [(kind, kind) for kind in ("f16", "bf16", "f32", "f64", "c64", "c128")]
    for kind, result in [*same, ("f16", "f32"), ("bf16", "f32"), ("s8", "s32"), ("s8", "f32")]:
        program.add(product(*operands(program, kind, result)))
    program.check(xrt, mode)


@both
def test_alpha_and_beta(xrt, mode, product):
    program = Arrays()
    half = {"precision_algorithm": "alg_dot_f16_f16_f16"}
    for kind, alpha, beta, more in [("c64", 2 - 1j, 0.5, {}), ("f64", -3, 1, {}), ("f16", 0.3, -1.5, half)]:
        a, b, c = draw(kind, 1, 8, 4), draw(kind, 1, 4, 16), draw(kind, 1, 8, 16)
        d = program.expect(kind, alpha * wide(a) @ wide(b) + beta * wide(c))
        settings = {"alpha_real": alpha.real, "alpha_imag": alpha.imag, "beta": beta, **more}
        program.add(copy(program.given(c), d), product(program.given(a), program.given(b), d, settings))
    program.check(xrt, mode)


def test_gemm_with_no_alpha_or_beta_only_zeroes(xrt, mode):
    program = Arrays()
    a = program.given(np.full((1, 4, 4), np.nan, np.float32))
    program.add(gemm(a, a, program.expect("f32", np.zeros((1, 4, 4))), {"alpha_real": 0}))
    program.check(xrt, mode)


@both
def test_precision_decides_how_inputs_are_rounded(xrt, product):
    program = Arrays()
    algorithms = ["f32_f32_f32", "tf32_tf32_f32", "bf16_bf16_f32"]
    for settings in [
        {},
        {"compute_precision": 0},
        *({"precision_algorithm": f"alg_dot_{a}"} for a in algorithms),
    ]:
        program.add(product(*operands(program), settings))
    highest, default, f32, tf32, bf16 = program.errors(xrt)
    assert highest == f32 < 1e-6 < default == tf32 < 1e-3 < bf16 < 1e-2


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def test_every_epilogue(xrt, mode):
    program = Arrays()
    names = ["default", "relu", "bias", "bias_then_relu", "gelu", "gelu_with_aux", "bias_then_gelu"]
    a, b, c, bias = draw("f32", 2, 8, 4), draw("f32", 2, 4, 16), draw("f32", 2, 8, 16), draw("f32", 16)
    for name in [*names, "bias_then_gelu_with_aux"]:
        before = wide(a) @ b + c + (bias if "bias" in name else 0)
        after = gelu(before) if "gelu" in name else np.maximum(before, 0) if "relu" in name else before
        extras = {
            "c": program.given(c),
            "bias": program.given(bias) if "bias" in name else None,
            "aux": program.expect("f32", before) if "aux" in name else None,
        }
        buffers = program.given(a), program.given(b), program.expect("f32", after)
        program.add(matmul(*buffers, {"beta": 1}, epilogue=f"epilogue_{name}", **extras))
    program.check(xrt, mode)


def test_fp8_with_scales_bias_and_maximum(xrt, mode):
    program = Arrays()
    a, b, bias = draw("f8e4m3fn", 1, 16, 32), draw("f8e5m2", 1, 32, 48), draw("bf16", 48)
    exact = 0.5 * wide(a) @ (3 * wide(b)) + wide(bias)
    scales = {
        name: program.given(np.array(value, "f4")) for name, value in [("a_scale", 0.5), ("b_scale", 3)]
    }
    common = {"bias": program.given(bias), "epilogue": "epilogue_bias", **scales}
    factors = program.given(a), program.given(b, COLUMNS)
    program.add(matmul(*factors, program.expect("f32", exact), **common))
    d = program.expect("f8e4m3fn", exact / 4)
    narrow = {
        "d_scale": program.given(np.array(0.25, "f4")),
        "d_amax": program.expect("f32", abs(exact).max()),
    }
    settings = {
        "c_layout": layout(d, dtype="bf16"),
        "scale_mode": 1,
        "has_d_scale": True,
        "compute_precision": 0,
    }
    program.add(matmul(*factors, d, settings, **common, **narrow))
    program.check(xrt, mode)


def test_matmul_honours_transposition(xrt, mode):
    program = Arrays()
    a, b = draw("c64", 1, 6, 4), draw("c64", 1, 6, 5)
    left = program.given(a, COLUMNS)
    d = program.expect("c64", wide(a).conj().mT @ b, COLUMNS)
    settings = {"lhs_layout": layout(left, transpose="blas_conjugate_transpose")}
    program.add(matmul(left, program.given(b, COLUMNS), d, settings))
    program.check(xrt, mode)


@both
def test_poorly_aligned_operands_and_workspace(xrt, mode, product):
    program = Arrays()
    a, b = draw("f32", 1, 16, 32), draw("f32", 1, 32, 48)
    workspace = program.temporary("u8[70000]").view("u8[65536]", 16)
    buffers = program.given(a, offset=4), program.given(b, offset=8), program.expect("f32", wide(a) @ b)
    program.add(product(*buffers, workspace=workspace))
    program.check(xrt, mode)


def test_stored_rank_is_used_unless_it_is_out_of_reach(xrt):
    program = Arrays()
    size = 4 << 20
    roomy, empty = program.temporary(f"u8[{size}]"), program.temporary("u8[0]")
    stale = {"library_version": 1, "cublaslt": {"algo_id": 9999}}
    # The emulator's third algorithm needs the 256 bytes of alignment that XLA claims, and these inputs lack.
    cases = [(1, {}), (127, {}), (1, {"algorithm_proto": stale}), (0, {"workspace": empty}), (2, {})]
    # Its second needs 1 KiB in the list that XLA gets, and nothing in a list for less alignment.
    cases += [(1, {"workspace": program.temporary("u8[512]")})]
    for rank, more in cases:
        fields = {"algorithm_idx": rank, "autotune_workspace_size": size, "workspace": roomy, **more}
        program.add(matmul(*operands(program), **fields))
    program.check(xrt, "graph")
    assert [call["algo_rank"] for call in program.calls(xrt, "cublasLtMatmul")] == [1, 0, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda a, b, d: gemm(a, b, d, {"lhs_layout": layout(a, leading_dim_stride=33)}), "the left operand"),
        (
            lambda a, b, d: gemm(a, b, d, {"rhs_layout": layout(b, leading_dim_stride=31)}),
            "impossible strides",
        ),
        (lambda a, b, d: gemm(a, b, d, {"lhs_layout": layout(a, num_rows=2**40)}), "outside cuBLAS's range"),
        (
            lambda a, b, d: gemm(a, b, d, {"lhs_layout": layout(a, dtype="f16")}),
            "cannot multiply f32 and f16",
        ),
        (lambda a, b, d: gemm(a, a, d), "do not agree"),
        (lambda a, b, d: gemm(a, b, d, {"precision_algorithm": "alg_dot_bf16_bf16_bf16"}), "no compute type"),
        (
            lambda a, b, d: gemm(a, b, d, {"output_layout": layout(d, batch_size=5, batch_stride=2**62)}),
            "impossible strides",
        ),
        (lambda a, b, d: matmul(a, b, d, epilogue="epilogue_bias"), "the bias is missing"),
        (lambda a, b, d: matmul(a, b, d, epilogue="epilogue_bias", bias=a.view("f32[47]")), "the bias"),
        (lambda a, b, d: matmul(a, b, d, a_scale=a.view("f32[]", 2)), "not aligned"),
        (lambda a, b, d: matmul(a, b, d, epilogue="epilogue_silu"), "SiLU"),
        (lambda a, b, d: matmul(a, b, d, {"scale_mode": 2}), "block-scaled"),
        (lambda a, b, d: matmul(a, b, d, group_sizes=a), "grouped"),
        (
            lambda a, b, d: matmul(a, b, d, {"lhs_layout": layout(a, dtype="f16")}),
            "cublasLtMatmulAlgoGetHeuristic",
        ),
        (
            lambda a, b, d: matmul(
                a, b, d, algorithm_proto={"cublaslt": {"algo_id": 9999}}, require_exact_algorithm=True
            ),
            "requires an algorithm",
        ),
    ],
)
def test_refusals(xrt, make, words):
    program = Arrays()
    program.add(make(*operands(program)))
    assert words in program.refused(xrt)


def test_triangular_solve_with_every_option(xrt, mode):
    program = Arrays()
    variants = itertools.cycle(itertools.product(["f32", "f64", "c64", "c128"], [1, 2, 130]))
    for *flags, transposition in itertools.product(
        *[(False, True)] * 3, ["no_transpose", "transpose", "adjoint"]
    ):
        options = dict(zip(["left_side", "lower", "unit_diagonal"], flags, strict=True))
        add_solve(program, *next(variants), transposition, **options)
    program.check(xrt, mode)


def test_triangular_solve_needs_room_for_its_pointers(xrt):
    program = Arrays()
    add_solve(program, "f32", 3, room=40)
    assert "buffer for pointers" in program.refused(xrt)


def test_addresses_follow_buffers_and_contexts(mode):
    program = Arrays()
    add_solve(program, "f32", 3)
    program.add(gemm(*operands(program)))
    a, bias = draw("f32", 1, 8, 8), draw("f32", 8)
    d = program.expect("f32", wide(a) @ a + bias)
    program.add(
        matmul(program.given(a), program.given(a), d, epilogue="epilogue_bias", bias=program.given(bias))
    )
    program.check_requests(mode)
