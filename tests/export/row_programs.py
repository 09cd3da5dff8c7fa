"""Functions whose rows are independent, and functions whose rows are not. Each takes ARGUMENTS."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

_random = np.random.default_rng(1)
W, TABLE = (jnp.asarray(_random.standard_normal(shape), jnp.float32) for shape in ((4, 4), (16, 4)))
KERNEL = jnp.asarray(_random.standard_normal((3, 4, 4)), jnp.float32)
KEY = jax.random.key(0)


def arguments(count, seed=0):
    """x is f32[count, 4, 4], so that a batch of 4 is as long as every other axis. i is s32[count, 4]."""
    random = np.random.default_rng(seed)
    return random.standard_normal((count, 4, 4), np.float32), random.integers(0, 4, (count, 4), np.int32)


def attention(x, i):
    heads = (x @ W).reshape(len(x), 4, 2, 2)
    mask = (i > 0)[:, None, None, :]
    return jax.nn.dot_product_attention(heads, heads, heads, mask=mask, is_causal=True)


def folded_heads(x, i):
    heads = x.reshape(len(x), 4, 2, 2).transpose(0, 2, 1, 3).reshape(-1, 4, 2)
    return (jax.nn.softmax(heads @ heads.mT) @ heads).reshape(len(x), -1)


def recurrent(x, i):
    def step(state, row):
        hidden, clock = state
        hidden = jnp.tanh(hidden @ W + row + clock[:, None])
        return (hidden, clock + 1), hidden

    return lax.scan(step, (jnp.zeros((len(x), 4)), jnp.zeros(len(x))), x.swapaxes(0, 1))[1].swapaxes(0, 1)


def doublings(value):
    return lax.while_loop(lambda c: c[0] < 100, lambda c: (c[0] * 2, c[1] + 1), (abs(value) + 0.1, 0))[1]


def guided(x, i):
    first, second = jnp.split(jnp.tanh(jnp.concatenate([x, 0 * x + 1]) @ W), 2)
    return first + 3 * (first - second)


def keys(i, impl=None):
    return jax.vmap(functools.partial(jax.random.key, impl=impl))(i[:, 0] * 4 + i[:, 1])


def convolve(x, kernel):
    return lax.conv_general_dilated(x, kernel, (1,), "SAME", dimension_numbers=("NWC", "WIO", "NWC"))


def pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 1), (1, 2, 1), "VALID")


@jax.custom_vjp
def clipped(x):
    return jnp.tanh(x)


clipped.defvjp(lambda x: (jnp.tanh(x), None), lambda _, gradient: (gradient,))


def rows(x):
    return jnp.arange(len(x))


def positive(x):
    return x @ x.mT + jnp.eye(4)


INDEPENDENT = {
    "dense": lambda x, i: jax.nn.gelu(x @ W + W[0]) @ TABLE.T,
    "norms": lambda x, i: jax.nn.standardize(x, (1, 2)) / jnp.linalg.norm(x, axis=-1, keepdims=True),
    "attention": attention,
    "folded heads": folded_heads,
    "folded positions": lambda x, i: jax.nn.relu(x.reshape(-1, 4) @ W).reshape(x.shape),
    "folded behind": lambda x, i: (W @ x.transpose(1, 2, 0).reshape(4, -1)).reshape(4, 4, -1).T,
    "einsum": lambda x, i: jnp.einsum("bij,bkj->bki", x, x) + jnp.einsum("bij,bjk->bik", x, W[None]),
    "convolution": lambda x, i: pool(convolve(x, KERNEL)),
    "own kernels": lambda x, i: jax.vmap(lambda a: convolve(a[None], a[:3, :, None] * W)[0])(x),
    "embedding": lambda x, i: TABLE[i] + jnp.take(TABLE, i[:, :1], 0) + jax.nn.one_hot(i, 4) + TABLE[:4],
    "take_along_axis": lambda x, i: (
        jnp.take_along_axis(x, i[..., None], -1) + jnp.take_along_axis(x, i[:, :1, None], 1)
    ),
    "gather by row": lambda x, i: x[rows(x), i[:, 0]] + x[np.arange(len(x)), :, i[:, 1]],
    "gather in two axes": lambda x, i: x[rows(x)[:, None], i] + x[:, jnp.array([3, 1, 1, 0])] + x[:, ::-1],
    "scatter by row": lambda x, i: x.at[rows(x), i[:, 0]].set(7.0).at[:, 1].add(x[:, 2]),
    "cache of layers": lambda x, i: jnp.stack([x, x]).at[1, rows(x), i[:, 0]].set(x[:, 0]).swapaxes(0, 1),
    "index grid": lambda x, i: (
        x[jnp.indices(i.shape)[0], i] + x[jnp.meshgrid(rows(x), jnp.arange(4), indexing="ij")[0], i]
    ),
    "histogram": lambda x, i: jax.vmap(lambda a: jnp.bincount(a, length=4))(i),
    "put_along_axis": lambda x, i: jnp.put_along_axis(x[:, 0], i[:, :1], 9.0, 1, inplace=False),
    "cache update": lambda x, i: jax.vmap(lambda a, j: lax.dynamic_update_slice(a, a[:1], (j[0], 0)))(x, i),
    "window by row": lambda x, i: jax.vmap(lambda a, j: lax.dynamic_slice_in_dim(a, j[0], 2))(x, i),
    "shared window": lambda x, i: lax.dynamic_update_slice(x, x[:, :1], (0, W.argmax() % 4, 0)),
    "sorts": lambda x, i: (jnp.sort(x), jnp.argsort(x, 1), lax.top_k(x, 2), x.argmax(1), jnp.median(x, 2)),
    "running totals": lambda x, i: (
        jnp.cumsum(x, 1) + lax.associative_scan(jnp.add, x, axis=2) + jnp.roll(x, 1, 1)
    ),
    "joins": lambda x, i: (
        jnp.stack([x, x], 1),
        jnp.pad(x, ((0, 0), (1, 2), (0, 0)), "reflect"),
        jnp.unstack(x, axis=1),
    ),
    "class token": lambda x, i: jnp.concatenate(
        [jnp.tile(W[:1], (len(x), 1, 1)), x, np.ones((len(x), 1, 4))], 1
    ),
    "beams": lambda x, i: (
        jnp.repeat(x, 3, 0).reshape(len(x), 3, 16) + jnp.tile(x, (3, 1, 1)).reshape(3, -1, 16).swapaxes(0, 1)
    ),
    "guidance": guided,
    "recurrent": recurrent,
    "scanned layers": lambda x, i: lax.scan(lambda h, w: (jnp.tanh(h @ w), None), x, KERNEL)[0],
    "counted loop": lambda x, i: lax.fori_loop(0, 3, lambda n, h: h.at[:, n].multiply(2), x),
    "shared loop": lambda x, i: lax.while_loop(
        lambda c: c[0] < W.max(), lambda c: (c[0] + 1, c[1] * 2), (0.0, x)
    ),
    "vmapped loop": lambda x, i: jax.vmap(jax.vmap(doublings))(x[:, 0]),
    "map": lambda x, i: lax.map(lambda a: a - a.mean(), x),
    "shared cond": lambda x, i: lax.cond(W[0, 0] > 0, jnp.sin, lambda a: a @ W, x),
    "vmapped switch": lambda x, i: jax.vmap(lambda a, j: lax.switch(j[0], [jnp.sin, jnp.cos, jnp.abs], a))(
        x, i
    ),
    "own keys": lambda x, i: jax.vmap(lambda k, a: jax.random.categorical(jax.random.split(k)[1], a))(
        keys(i), x
    ),
    "folded key": lambda x, i: jax.vmap(lambda j: jax.random.normal(jax.random.fold_in(KEY, j), (2,)))(
        i[:, 0]
    ),
    "one draw for all": lambda x, i: x + jax.random.normal(KEY, (4,)),
    "custom derivatives": lambda x, i: jax.checkpoint(clipped)(jax.nn.softplus(x)),
    "gradient by row": lambda x, i: jax.grad(lambda a: pool(convolve(a, KERNEL) ** 2).sum())(x),
    "linear algebra": lambda x, i: (
        jnp.linalg.solve(positive(x), x),
        jnp.linalg.cholesky(positive(x)),
        jnp.linalg.det(x),
    ),
    "shared matrix": lambda x, i: jax.vmap(lambda a: jnp.linalg.solve(W, a))(x[:, 0]),
    "signals": lambda x, i: (abs(jnp.fft.rfft2(x)), jax.image.resize(x, (len(x), 6, 3), "linear")),
    "bits": lambda x, i: lax.bitcast_convert_type(i, jnp.uint8).sum(-1) + jnp.where(i > 1, i, 0),
    "table look-up": lambda x, i: jnp.interp(x, jnp.arange(4.0), W[0]),
    "unused mean": lambda x, i: (x.mean(0), x + 1)[1],
    "results with no rows": lambda x, i: (x, W.sum(0), jnp.ones(len(x))),
}


def _leaky_carry(x, i):
    return lax.fori_loop(0, 2, lambda _, c: (c[1] + 1, c[0][::-1]), (x, x))[0]


def _until_all(x, i):
    return lax.while_loop(lambda a: a.sum() < 999, lambda a: a * 2, abs(x))


def _special_at(count):
    return lambda x, i: x + 1 if len(x) == count else x


def _map_in_loop(x, i):
    def step(_, last):
        return lax.map(lambda row: row + last.sum(0), x)

    return lax.fori_loop(0, 2, step, jnp.zeros_like(x))


MIXING = {
    "mean": (lambda x, i: x - x.mean(0), "reduce_sum at .* combines"),
    "total": (lambda x, i: (x, x.sum()), "reduce_sum"),
    "largest of all": (lambda x, i: x / abs(x).max(), "reduce_max"),
    "softmax": (lambda x, i: jax.nn.softmax(x, 0), "reduce_"),
    "running total": (lambda x, i: jnp.cumsum(x, 0), "cumsum"),
    "scan": (lambda x, i: lax.scan(lambda c, a: (c + a, c), W, x)[1], "scan at .* from one row to the next"),
    "roll": (lambda x, i: jnp.roll(x, 1, 0), "roll"),
    "flat roll": (lambda x, i: jnp.roll(x, 1), "roll"),
    "sort": (lambda x, i: jnp.sort(x, 0), "sort"),
    "reverse": (lambda x, i: x[::-1], "rev"),
    "first row": (lambda x, i: x - x[0], "slice"),
    "last row": (lambda x, i: x.at[-1].set(0), "scatter"),
    "similarity": (lambda x, i: x[:, 0] @ x[:, 0].T @ x[:, 1], "dot_general"),
    "wrong unfolding": (lambda x, i: x.reshape(4, -1, 4).swapaxes(0, 1), "reshape|transpose"),
    "wrong tiling": (lambda x, i: jnp.tile(x, (2, 1, 1)).reshape(len(x), 2, 16), ""),
    "gather of rows": (lambda x, i: x[i[:, 0] % len(x)], "gather"),
    "gather of other rows": (lambda x, i: x[rows(x)[::-1], i[:, 0]], "gather|rev"),
    "gather of the next row": (lambda x, i: x[np.roll(np.arange(len(x)), 1), i[:, 0]], "gather|position"),
    "flat gather": (lambda x, i: jnp.take(x, i * 7), "gather"),
    "scatter to rows": (lambda x, i: x.at[i[:, 0]].add(x), "scatter"),
    "shared histogram": (lambda x, i: jnp.zeros(4).at[i].add(1)[i], "scatter"),
    "window over rows": (
        lambda x, i: lax.reduce_window(x, 0.0, lax.add, (3, 1, 1), (1, 1, 1), "SAME"),
        "window",
    ),
    "convolution over rows": (lambda x, i: convolve(x.swapaxes(0, 1), KERNEL).swapaxes(0, 1), "conv"),
    "transform over rows": (lambda x, i: abs(jnp.fft.fft(x, axis=0)), "fft"),
    "shift by padding": (lambda x, i: lax.pad(x, 0.0, ((1, -1, 0), (0, 0, 0), (0, 0, 0))), "pad"),
    "draw": (lambda x, i: x + jax.random.normal(KEY, x.shape), "random_bits .* draws"),
    "keys by position": (
        lambda x, i: jax.vmap(jax.random.normal)(jax.random.split(KEY, len(x))),
        "random_split",
    ),
    "rbg keys": (lambda x, i: jax.vmap(jax.random.normal)(keys(i, "rbg")), "other keys"),
    "position": (lambda x, i: i + rows(x)[:, None], "iota at .* position"),
    "NumPy position": (lambda x, i: i + np.arange(len(x))[:, None], "position"),
    "table by position": (lambda x, i: x + TABLE[: len(x), None], "slice at .* position"),
    "length": (lambda x, i: x / len(x), "div at .* differs between batch=. and batch=4"),
    "length as a sum": (lambda x, i: x / jnp.ones(len(x)).sum(), "differs"),
    "length as a result": (lambda x, i: (x, len(x)), "differs"),
    "length as turns": (lambda x, i: lax.fori_loop(0, len(x), lambda _, a: a * 2, x), "differs"),
    "gradient of a mean": (lambda x, i: jax.grad(lambda a: (a * a).mean())(x), "differs"),
    "special at 1": (_special_at(1), "add at .* differs between batch=1 and batch=4"),
    "special when padded": (_special_at(3), "differs between batch=3"),
    "cond on all rows": (lambda x, i: lax.cond(x.sum() > 0, jnp.sin, jnp.cos, x), "reduce_sum"),
    "mixing in a branch": (lambda x, i: lax.cond(W[0, 0] < 99, lambda a: a[::-1], jnp.cos, x), "rev"),
    "loop on all rows": (_until_all, "reduce_sum"),
    "mixing on the second turn": (_leaky_carry, "rev"),
    "map in a loop": (_map_in_loop, ""),
    "map that sees all": (lambda x, i: lax.map(lambda a: a + x.sum(0), x), "reduce_sum"),
    "vmapped collective": (lambda x, i: jax.vmap(lambda a: lax.pmean(a, "b"), axis_name="b")(x), ""),
    "inside remat": (lambda x, i: jax.checkpoint(jax.jit(lambda a: a - a.min(0)))(x), "reduce_min"),
}
