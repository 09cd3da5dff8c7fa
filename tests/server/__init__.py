"""Tests of xrt-serve, and its benchmark."""
