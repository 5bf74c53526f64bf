"""The backends that are built on tinygrad.

tinygrad reads its settings when it is imported, and with no `DEV` it tries every device, which can
unbind a GPU from its driver. So the modules that import it at the top are imported
only after `environment.start`.
"""
