"""The whole job, stage by stage, for Python and the command line alike."""

from platojax.pipeline.applying import apply, predict
from platojax.pipeline.encoding import encode_cohort
from platojax.pipeline.fitting import fit
from platojax.pipeline.planning import Plan, plan

__all__ = ["Plan", "apply", "encode_cohort", "fit", "plan", "predict"]
