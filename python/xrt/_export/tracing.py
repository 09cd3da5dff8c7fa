"""From a user's function to a flat one for each batch size, whose parameters are weights and inputs."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
from jax.sharding import AbstractMesh, NamedSharding, PartitionSpec

from xrt import _trees
from xrt._export import jaxprs
from xrt._export.arguments import Leaf, is_key, named_sharding, tree_of
from xrt._export.function import Function
from xrt._export.target import Target


def physical(aval: Any) -> Any:
    """Typed random keys cross the signature as their words."""
    return jax.eval_shape(jax.random.key_data, aval) if is_key(aval) else aval


def _auto_mesh(sizes: Mapping[str, int]) -> Any:
    return AbstractMesh(tuple(sizes.values()), tuple(sizes), (jax.sharding.AxisType.Auto,) * len(sizes))


def _given_mesh(function: Function, leaves: Sequence[Leaf]) -> Any:
    if isinstance(function.mesh, Mapping):
        return _auto_mesh(function.mesh)
    shardings = [*(leaf.sharding for leaf in leaves), *jax.tree.leaves(function.out_shardings)]
    meshes = [function.mesh, *(getattr(sharding, "mesh", None) for sharding in shardings)]
    usable = (mesh.abstract_mesh for mesh in meshes if mesh is not None and not mesh.empty)
    ambient = jax.sharding.get_abstract_mesh()
    return next(usable, None if ambient.empty else ambient)


def _spec(sharding: Any) -> Any:
    return getattr(sharding, "spec", sharding) if sharding is not None else PartitionSpec()


def _placed(aval: Any, mesh: Any, sharding: Any) -> Any:
    placement = NamedSharding(mesh, _spec(sharding))
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, sharding=placement, weak_type=aval.weak_type)


@dataclasses.dataclass
class Trace:
    function: Function
    leaves: list[Leaf]
    """The arguments that are arrays."""
    avals: list[Any]
    mesh: Any
    jaxpr: Any
    result: Any
    """The pytree of the results' shapes."""
    closed_over: list[tuple[Any, Any]]
    """Values, with their abstract values. They are the first parameters."""

    @property
    def output_tree(self) -> _trees.Tree:
        return tree_of(self.result)

    def _out_shardings(self) -> list[Any]:
        mesh = self.mesh
        # With nothing placed, JAX would compile for its default device.
        default = NamedSharding(mesh, PartitionSpec()) if mesh.size == 1 or not self.leaves else None
        given = jax.tree.map(
            lambda sharding, part: [sharding] * len(jax.tree.leaves(part)),
            self.function.out_shardings,
            self.result,
            is_leaf=lambda node: node is None,
        )
        flat = jax.tree.leaves(given, is_leaf=lambda node: node is None)
        return [default if each is None else NamedSharding(mesh, _spec(each)) for each in flat]

    def lower(self, name: str) -> Any:
        mesh = self.mesh
        count = len(self.closed_over)

        def flat(*parameters: Any) -> list[Any]:
            replacements = {id(value): parameters[index] for index, (value, _) in enumerate(self.closed_over)}
            return jaxprs.evaluate(self.jaxpr, replacements, *parameters[count:])

        flat.__name__ = name
        own = jaxprs.jit_settings(self.jaxpr)
        parameters = [_placed(aval, mesh, named_sharding(value)) for value, aval in self.closed_over]
        donated = []
        for index, (leaf, aval) in enumerate(zip(self.leaves, self.avals, strict=True)):
            is_donated, sharding = own.get(index, (False, None))
            parameters.append(_placed(aval, mesh, sharding if leaf.sharding is None else leaf.sharding))
            if leaf.is_donated or (is_donated and not leaf.is_weight):
                donated.append(count + index)
        jitted = jax.jit(flat, donate_argnums=donated, keep_unused=True, out_shardings=self._out_shardings())
        with jax.set_mesh(mesh):
            return jitted.lower(*parameters)


def trace(function: Function, all_leaves: Sequence[Leaf], batch_size: int, target: Target) -> Trace:
    leaves = [leaf for leaf in all_leaves if not leaf.is_static]
    structure = jax.tree.structure(function.example_args)

    def flat(*arrays: Any) -> Any:
        rest = iter(arrays)
        values = [leaf.value if leaf.is_static else next(rest) for leaf in all_leaves]
        return function.function(*jax.tree.unflatten(structure, values))

    make_jaxpr = jax.make_jaxpr(flat, return_shape=True)
    avals = [leaf.abstract(batch_size) for leaf in leaves]
    if (given := _given_mesh(function, leaves)) is not None:
        with jax.set_mesh(target.mesh(given)):
            abstract = jax.sharding.get_abstract_mesh()
            placed = (
                _placed(aval, abstract, leaf.sharding) for aval, leaf in zip(avals, leaves, strict=True)
            )
            jaxpr, result = make_jaxpr(*placed)
    elif function.in_shardings or function.out_shardings is not None:
        raise ValueError('shardings need a mesh, as in mesh={"x": 2}')
    else:
        jaxpr, result = make_jaxpr(*avals)
    meshes = [] if given is None else [given]
    jaxpr = jaxprs.without_devices(jaxpr, meshes)
    constants = list({id(value): (value, aval) for value, aval in jaxprs.closed_over(jaxpr)}.values())
    meshes += [sharding.mesh for value, _ in constants if (sharding := named_sharding(value))]
    mesh = target.mesh(meshes[0] if meshes else _auto_mesh({"device": 1}))
    return Trace(function, leaves, avals, mesh, jaxpr, result, constants)
