"""Does a vision model stay as reliable as a person when its images degrade? See docs/reliability.md.

The public names are listed in __init__.pyi.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
