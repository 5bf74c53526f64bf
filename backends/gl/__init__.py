"""The `gl` backend: GLSL compute shaders from this project's own generator, run by moderngl."""

from .backend import GLBackend

__all__ = ["GLBackend"]
