"""The kind of program that each library's manual starts with, with its defaults."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import xrt as package
from tests.export.support import assert_same, exported, normal


def test_flax_nnx_trains_a_step(tmp_path):
    nnx, optax = pytest.importorskip("flax.nnx"), pytest.importorskip("optax")

    class Network(nnx.Module):
        def __init__(self, rngs):
            self.first, self.norm = nnx.Linear(2, 16, rngs=rngs), nnx.BatchNorm(16, rngs=rngs)
            self.dropout, self.last = nnx.Dropout(0.2, rngs=rngs), nnx.Linear(16, 3, rngs=rngs)

        def __call__(self, x):
            return self.last(nnx.relu(self.dropout(self.norm(self.first(x)))))

    @nnx.jit
    def train(network, optimizer, x, y):
        loss, gradients = nnx.value_and_grad(lambda network: ((network(x) - y) ** 2).mean())(network)
        optimizer.update(network, gradients)
        return loss

    def step(learner, x, y):
        return learner, train(*learner, x, y)

    network, x, y = Network(nnx.Rngs(0)), normal(8, 2), normal(8, 3)
    learner = network, nnx.Optimizer(network, optax.adam(1e-2), wrt=nnx.Param)
    session = exported(tmp_path / "train", step, learner, x, y, state="learner").new_state()
    assert_same([session(x, y) for _ in range(3)], [train(*learner, x, y) for _ in range(3)], 1e-2)
    network.eval()
    assert_same(exported(tmp_path / "infer", network, x)(x), network(x), 1e-2)


def test_equinox_differentiates_a_module(tmp_path):
    equinox = pytest.importorskip("equinox")

    class Affine(equinox.Module):
        weight: jax.Array
        bias: jax.Array

        def __call__(self, x):
            return self.weight @ x + self.bias

    @jax.jit
    @jax.grad
    def gradient(module, x, y):
        return jnp.mean((y - jax.vmap(module)(x)) ** 2)

    arguments = Affine(jnp.asarray(normal(3, 2)), jnp.asarray(normal(3))), normal(100, 2), normal(100, 3)
    result = exported(tmp_path, gradient, *arguments)(*arguments)
    assert isinstance(result, Affine)
    assert_same(result, gradient(*arguments))


def test_optax_fits_a_line(tmp_path):
    optax = pytest.importorskip("optax")
    optimizer = optax.adam(0.1)

    def fit(xs, ys):
        def step(_, carry):
            params, state = carry
            gradients = jax.grad(lambda params: optax.l2_loss(xs @ params, ys).mean())(params)
            updates, state = optimizer.update(gradients, state)
            return optax.apply_updates(params, updates), state

        return jax.lax.fori_loop(0, 100, step, (jnp.zeros(2), optimizer.init(jnp.zeros(2))))[0]

    xs = normal(16, 2)
    ys = xs.sum(-1) / 2
    assert_same(exported(tmp_path, fit, xs, ys)(xs, ys), fit(xs, ys))


def test_diffrax_solves_a_decay_and_reports_running_out_of_steps(tmp_path):
    diffrax = pytest.importorskip("diffrax")

    def solve(y0, t1):
        term = diffrax.ODETerm(lambda t, y, args: -y)
        return diffrax.diffeqsolve(term, diffrax.Dopri5(), t0=0, t1=t1, dt0=0.1, y0=y0, max_steps=16).ys

    y0 = np.float32([2, 3])
    model = exported(tmp_path, solve, y0, 1.0)
    assert_same(model(y0, 1.0), solve(y0, 1.0), 1e-5)
    with pytest.raises(package.Error, match=r"test_first_examples.py:\d+.*maximum number of solver steps"):
        model(y0, 5.0)


def test_lineax_solves_least_squares_and_reports_a_singular_matrix(tmp_path):
    lineax = pytest.importorskip("lineax")

    def solve(tall, square, vector):
        fitted = lineax.linear_solve(lineax.MatrixLinearOperator(tall), vector, solver=lineax.QR())
        return fitted.value, lineax.linear_solve(lineax.MatrixLinearOperator(square), vector).value

    arguments = normal(10, 8), normal(10, 10) + 5 * np.eye(10, dtype="f4"), normal(10)
    model = exported(tmp_path, solve, *arguments)
    assert_same(model(*arguments), solve(*arguments), 1e-2)
    with pytest.raises(package.Error, match="non-finite"):
        model(arguments[0], 0 * arguments[1], arguments[2])


def test_numpyro_samples_a_hierarchical_model(tmp_path):
    numpyro = pytest.importorskip("numpyro")
    from numpyro import distributions
    from numpyro.infer import MCMC, NUTS

    def groups(spread, seen):
        mean = numpyro.sample("mean", distributions.Normal(0, 5))
        scale = numpyro.sample("scale", distributions.HalfCauchy(5))
        with numpyro.plate("group", len(spread)):
            effect = numpyro.sample("effect", distributions.Normal(mean, scale))
            numpyro.sample("seen", distributions.Normal(effect, spread), obs=seen)

    def infer(key, spread, seen):
        # Chains are chaotic, so only short ones can agree between two machines.
        chain = MCMC(NUTS(groups, max_tree_depth=3), num_warmup=3, num_samples=3, progress_bar=False)
        chain.run(key, spread, seen)
        return chain.get_samples()

    arguments = jax.random.PRNGKey(0), np.full(8, 10, "f4"), normal(8) * 10
    assert_same(
        exported(tmp_path, infer, *arguments, sample=None)(*arguments), jax.jit(infer)(*arguments), 1e-2
    )
