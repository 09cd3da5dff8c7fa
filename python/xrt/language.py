"""Exports a JAX language model for `xrt-serve` and `xrt chat`. It needs JAX, `tokenizers` and Jinja."""

from xrt._export.language.attention import attend, attention_cache
from xrt._export.language.batch import Batch
from xrt._export.language.exporter import export

__all__ = ["Batch", "attend", "attention_cache", "export"]
