"""CLIP search on Milvus that returns only the relevant hits: all of them, or none.

The public names are listed in __init__.pyi. Each is imported on first use, so that `import clipcut` and `--help` load
no heavy library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("__version__")
