"""Self-contained HTML reports, and their figures as functions that draw on matplotlib axes.

Names load on first use, so that each command imports only its own report.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
