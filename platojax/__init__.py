"""What two recordings have in common: one space for many brains, and confound-free CCA, in JAX.

Names load on first use, so that importing the package, and so `platojax --help`, takes no time.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
