"""Stubs generated from proto/whatwhere/v1 by proto/generate.py. Do not edit them."""
