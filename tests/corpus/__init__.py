"""JAX programs, and the generator that compiles them into stored cases."""
