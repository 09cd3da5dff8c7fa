"""Convolutions, filter reordering and layer norm, against NumPy."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tests.support.encode import thunk
from tests.thunks.arrays import Arrays, draw, wide
from tests.thunks.convolutions import CHANNELS_LAST, Window, add_forward, with_precision


def forward_in_every_type_rank_and_layout():
    program = Arrays()
    for kind, space, groups, window, order in [
        ("f32", (9,), 1, Window(stride=2, padding=1), (0, 2, 1)),
        ("f32", (9,), 2, Window(is_reversed=True), None),
        ("f16", (7, 8), 8, Window(padding=2, dilation=2), CHANNELS_LAST),
        ("bf16", (7, 8), 2, Window(stride=3, is_reversed=True), None),
        ("f64", (4, 5, 6), 1, Window(padding=1), (0, 2, 3, 4, 1)),
    ]:
        x, w = draw(kind, 2, 8, *space), draw(kind, 16, 8 // groups, *[3] * len(space))
        y = program.expect(kind, window.apply(x, w), order)
        program.add(
            window.thunk("forward", [program.given(x, order), program.given(w, order)], [y], len(space))
        )
    return program


def gradient(function, like, dy):
    """Of a linear function, one element at a time."""
    units = np.eye(like.size).reshape(-1, *like.shape)
    return np.array([np.vdot(function(unit), dy) for unit in units]).reshape(like.shape)


def both_gradients():
    program = Arrays()
    window = Window(stride=2, padding=1)
    x, w, dy = draw("f32", 2, 4, 5, 4), draw("f32", 6, 2, 3, 2), draw("f32", 2, 6, 3, 3)
    dx = program.expect("f32", gradient(lambda unit: window.apply(unit, w), x, dy))
    dw = program.expect("f32", gradient(lambda unit: window.apply(x, unit), w, dy))
    program.add(window.thunk("backward_data", [program.given(dy), program.given(w)], [dx]))
    program.add(window.thunk("backward_filter", [program.given(x), program.given(dy)], [dw]))
    return program


ACTIVATIONS = {
    "kNone": lambda v: v,
    "kRelu": lambda v: np.maximum(v, 0),
    "kRelu6": lambda v: np.clip(v, 0, 6),
    "kElu": lambda v: np.where(v > 0, v, np.expm1(v)),
    "kLeakyRelu": lambda v: np.where(v > 0, v, v / 4),
}


def bias_side_input_and_every_activation():
    program = Arrays()
    forms = [("f32", 1, 0, None), ("f32", 0.5, 0, CHANNELS_LAST), ("f32", 2, -3, CHANNELS_LAST)]
    for name, activation in ACTIVATIONS.items():
        # cuDNN has a leaky ReLU only in the form in which XLA fuses one.
        for kind, scale, side_scale, order in (
            [("f16", 1, 0, CHANNELS_LAST)] if name == "kLeakyRelu" else forms
        ):
            x, w, bias, z = (draw(kind, *shape) for shape in [(2, 8, 6, 6), (4, 8, 3, 3), (4,), (2, 4, 4, 4)])
            y = activation(scale * Window().apply(x, w) + side_scale * z + bias[:, None, None])
            operands = [program.given(x, order), program.given(w, order), program.given(bias)]
            operands += [program.given(z, order)] if side_scale else []
            config = {"conv_result_scale": scale, "side_input_scale": side_scale, "leakyrelu_alpha": 0.25}
            results = [program.expect(kind, y, order)]
            program.add(
                Window().thunk("forward_bias_activation", operands, results, activation_mode=name, **config)
            )
    return program


def in_vectors(array, length):
    return np.moveaxis(array.reshape(len(array), -1, length, *array.shape[2:]), 2, -1)


def int8_plain_in_vectors_and_reordered():
    program = Arrays()
    x, w, bias = draw("s8", 2, 64, 4, 4), draw("s8", 32, 64, 3, 3), draw("f32", 32)
    exact = Window().apply(x, w)
    plain = [program.given(array, CHANNELS_LAST) for array in (x, w)]
    program.add(Window().thunk("forward", plain, [program.expect("f32", exact, CHANNELS_LAST)]))
    y = np.clip(np.rint(exact / 4 + bias[:, None, None]), 0, 127)
    for length, is_reordered in [(4, False), (32, False), (32, True)]:
        operands = [
            program.given(in_vectors(x, length)),
            program.given(in_vectors(w, length)),
            program.given(bias),
        ]
        if is_reordered:
            new = program.temporary("s8[32,2,3,3,32]"), program.temporary("f32[32]")
            biases = {"bias_input": operands[2], "bias_output": new[1]}
            program.add(
                thunk("convolution_reorder", filter_input=operands[1], filter_output=new[0], biases=biases)
            )
            operands[1:] = new
        config = {
            "activation_mode": "kRelu",
            "conv_result_scale": 0.25,
            "reordered_int8_nchw_vect": is_reordered,
        }
        results = [program.expect("s8", in_vectors(y, length))]
        program.add(Window().thunk("forward_bias_activation", operands, results, **config))
    return program


def fp8_graph_with_scales_and_maximum():
    program = Arrays()
    x, w, z = draw("f8e4m3fn", 2, 16, 5, 5), draw("f8e4m3fn", 16, 16, 3, 3), draw("f32", 2, 16, 3, 3)
    value = np.maximum(Window().apply(x, w) / 2 + z, 0)
    text = "7:[f32]conv();8:[f32]scale(7);9:[f32]add(8);10:[f32]relu(9);"
    text += "11:[f8e4m3fn]invscale(10);12:[f32]amax(10);"
    half, four = (program.given(np.array(number, "f4")) for number in (0.5, 4))
    x, w, z = (program.given(array, CHANNELS_LAST) for array in (x, w, z))
    results = [program.expect("f8e4m3fn", value / 4, CHANNELS_LAST), program.expect("f32", value.max())]
    program.add(Window().thunk("forward_graph", [x, w, half, z, four], results, serialized_graph=text))
    return program


def engines(program, xrt):
    """The emulator's are: 0 plain, 1 TF32 with knobs, 2 narrows its inputs, 3 not deterministic,
    4 compiled at run time, 5 broken."""
    return [call["plan"]["401"]["300"]["1301"] for call in program.calls(xrt, "cudnnBackendExecute")]


def test_stored_engine_is_used_unless_refused_or_lossy(xrt):
    program = Arrays()
    for engine, knobs in [(3, {}), (1, {2: 1}), (1, {2: 99}), (2, {}), (5, {}), (999, {}), (-1, {})]:
        add_forward(program, algorithm={"algo_id": engine, "tuning_knobs": knobs})
    assert engines(program, xrt) == [3, 1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(("precision", "engine", "tolerance"), [(0, 1, 1e-3), (1, 1, 1e-3), (2, 0, 1e-6)])
def test_heuristics_keep_the_precision_of_the_hlo_module(xrt, precision, engine, tolerance):
    program = with_precision(precision)
    add_forward(program, scratch=program.temporary("u8[256]"))
    assert engines(program, xrt) == [engine]
    assert program.errors(xrt, "--mode", "graph")[0] < tolerance


def add_residual(program, kind, order=None):
    """relu(x * w + z + bias), where z is a parameter and so less aligned than the result."""
    x, w, z, bias = draw(kind, 2, 8, 6, 6), draw(kind, 8, 8, 3, 3), draw(kind, 2, 8, 4, 4), draw(kind, 8)
    y = np.maximum(Window().apply(x, w) + z + bias[:, None, None], 0)
    operands = [
        program.given(x, order),
        program.given(w, order),
        program.given(bias),
        program.given(z, order),
    ]
    config = {"activation_mode": "kRelu", "side_input_scale": 1}
    program.add(
        Window().thunk("forward_bias_activation", operands, [program.expect(kind, y, order)], **config)
    )


def residual_blocks():
    program = Arrays()
    add_residual(program, "f64")
    add_residual(program, "f16", CHANNELS_LAST)
    return program


def test_a_side_input_keeps_the_precompiled_engines(xrt):
    assert engines(residual_blocks(), xrt) == [1, 1]


def fused(text):
    return lambda x, w, y: Window().thunk("forward_graph", [x, w], [y], serialized_graph=text)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda x, w, y: Window(stride=2).thunk("forward", [x, w], [y]), "do not agree"),
        (lambda x, w, y: Window(stride=0).thunk("forward", [x, w], [y]), "positive steps"),
        (lambda x, w, y: Window().thunk("forward", [x, w], [y], rank=4), "cuDNN takes 3"),
        (lambda x, w, y: Window().thunk("forward", [x, w], [y], rank=1), "extra dimension"),
        (lambda x, w, y: Window().thunk("forward", [x, w], [y], conv_result_scale=2), "scale its result"),
        (lambda x, w, y: Window().thunk("forward_bias_activation", [x, w], [y]), "the bias is missing"),
        (
            lambda x, w, y: Window().thunk("forward_bias_activation", [x, w, w.view("f32[3]")], [y]),
            "the bias",
        ),
        (
            lambda x, w, y: Window().thunk(
                "forward_bias_activation", [x, w, w], [y], activation_mode="kTanh"
            ),
            "cannot fuse activation 5",
        ),
        (fused("1:[f32]conv();2:[f32]relu(3);"), 'at "2:[f32]relu(3);"'),
        (fused("1:[f32]conv();2:[f32]scale(1);"), "an operand of its graph is missing"),
        (fused("1:[f32]conv();" + "1:[f32]relu(1);" * 40), "more than 32 operations"),
        (lambda x, w, y: thunk("convolution_reorder", filter_input=w, filter_output=y), "s8[O,I/32,H,W,32]"),
    ],
)
def test_refusals(xrt, make, words):
    program = Arrays()
    x, w = program.given(draw("f32", 2, 8, 6, 6)), program.given(draw("f32", 4, 8, 3, 3))
    program.add(make(x, w, program.output("f32[2,4,4,4]")))
    assert words in program.refused(xrt)


def norm(kind, **buffers):
    shapes = {f"{name}_shape": buffer for name, buffer in buffers.items()}
    return thunk(
        "norm", norm_descriptor={"backend_config": {"kind": kind, "epsilon": 0.01}, **shapes}, **buffers
    )


def layer_norm_and_its_gradient():
    program = Arrays()
    x, dy = (draw("f32", 6, 16, 1, 1, seed=seed) for seed in range(2))
    scale, bias = (draw("f32", 1, 16, 1, 1, seed=seed) for seed in range(2))
    mean, factor = wide(x).mean(1, keepdims=True), (wide(x).var(1, keepdims=True) + 0.01) ** -0.5
    unit, pulled = (x - mean) * factor, dy * scale
    dx = factor * (pulled - pulled.mean(1, keepdims=True) - unit * (pulled * unit).mean(1, keepdims=True))
    given = {"x": program.given(x), "scale": program.given(scale)}
    saved = {"expectation": program.expect("f32", mean), "norm_factor": program.expect("f32", factor)}
    for kind, more in [("layer_fwd_infer", {}), ("layer_fwd_train", saved)]:
        y = program.expect("f32", unit * scale + bias)
        program.add(norm(kind, **given, bias=program.given(bias), y_or_dx=y, **more))
    gradients = {
        "y_or_dx": dx,
        "dscale": (dy * unit).sum(0, keepdims=True),
        "dbias": dy.sum(0, keepdims=True),
    }
    results = {name: program.expect("f32", array) for name, array in gradients.items()}
    program.add(norm("layer_bwd", **given, **saved, dy=program.given(dy), **results))
    return program


PROGRAMS = (
    forward_in_every_type_rank_and_layout,
    both_gradients,
    bias_side_input_and_every_activation,
    int8_plain_in_vectors_and_reordered,
    fp8_graph_with_scales_and_maximum,
    layer_norm_and_its_gradient,
    residual_blocks,
)


@pytest.mark.parametrize("make", PROGRAMS)
def test_agrees_with_numpy(xrt, mode, make):
    make().check(xrt, mode)


def test_norm_refuses_a_bias_of_another_shape(xrt):
    program = Arrays()
    x, scale = program.given(draw("f32", 6, 16, 1, 1)), program.given(draw("f32", 1, 16, 1, 1))
    y = program.output("f32[6,16,1,1]")
    program.add(norm("layer_fwd_infer", x=x, scale=scale, bias=scale.view("f32[1,8,1,1]"), y_or_dx=y))
    assert "the dimensions of the bias" in program.refused(xrt)


def test_addresses_follow_buffers_and_contexts(mode):
    program = Arrays()
    add_forward(program)
    add_forward(program)
    add_forward(program, algorithm={"algo_id": 3})
    program.check_requests(mode)


def test_warm_requests_make_no_descriptors(xrt, tmp_path):
    program = Arrays()
    add_forward(program)
    model, counts = program.write(tmp_path / "model.xla"), tmp_path / "counts"
    counted = replace(xrt, environment={"XRT_EMULATOR_COUNTS": str(counts), "XRT_EMULATOR_COMPUTE": "0"})
    for calls in (100, 200):
        counted.output(
            "bench", model, "--device", xrt.device, "--mode", "stream", "--rotate", 3, "--calls", calls
        )
    fewer, more = map(json.loads, counts.read_text().splitlines())
    grown = {name for name in more if name.startswith("cudnn") and more[name] != fewer[name]}
    assert grown == {"cudnnSetStream", "cudnnBackendExecute"}
