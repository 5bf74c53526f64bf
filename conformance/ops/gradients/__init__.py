"""Differentiation: the forms of a derivative, and the backward pass that applies them."""
