"""Subjects, the readers that make them, and maps written back to the brain."""

from platojax.data.cohort import load_cohort, with_comparable_ids
from platojax.data.lazy import LazyResponses
from platojax.data.maps import write_map
from platojax.data.settings import Settings
from platojax.data.subject import Subject

__all__ = ["LazyResponses", "Settings", "Subject", "load_cohort", "with_comparable_ids", "write_map"]
