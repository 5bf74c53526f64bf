"""A conformance suite for tensor backends.

__init__.pyi lists the public API: all that an adapter or a file of cases needs. Each name is loaded
on first use, so that `conformance --help` waits for no NumPy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
