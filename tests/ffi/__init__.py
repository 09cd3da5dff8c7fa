"""Handlers for the tests of custom calls, and a way to encode calls to them."""
