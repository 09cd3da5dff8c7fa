"""Tests, and the tools that make and check their data."""
