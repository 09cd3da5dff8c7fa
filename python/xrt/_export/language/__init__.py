"""Exports language models. `xrt.language` is the public face; text.py and what it imports need no JAX."""
