"""One orthogonal map a subject, into one space, with a verdict that needs no labels."""

from platojax.alignment._align import add_subject, align
from platojax.alignment.checks import check
from platojax.alignment.settings import Settings
from platojax.alignment.space import Evidence, SharedSpace, to_shared, translate
from platojax.alignment.template import Template

__all__ = ["Evidence", "Settings", "SharedSpace", "Template", "add_subject", "align", "check", "to_shared", "translate"]
