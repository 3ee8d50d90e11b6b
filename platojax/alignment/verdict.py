"""From measurements to a verdict, and what to try next. docs/alignment.md has the calibration."""

import numpy as np
from jaxtyping import Float

from platojax.alignment.space import Evidence, Verdict

AGREED, DISAGREED = 0.45, 0.15
FITTING, UNFITTING = 0.3, 0.1
SYMMETRIC = 0.965
_MORE = "Add stimuli, repeats or subjects, or a few dozen stimuli that all subjects see."


def enough_agreement(variance: Float[np.ndarray, " dims"]) -> float:
    """More for a cloud of few effective dimensions, where the same angle carries a row past more of its neighbours."""
    return max(AGREED, 1 / (1 + variance.sum() ** 2 / np.sum(variance**2) / 40))


def judge(agreement: float, enough: float, fit: float, dimensions: int, symmetry: float, trusted: bool) -> Evidence:
    """For a fit from geometry."""
    verdict: Verdict
    if not trusted:
        verdict, advice = "failed", (
            "Its geometry does not match the others', so it took no part in their alignment. "
            "Check its mask, trial labels and within-subject scores."
        )  # fmt: skip
    elif fit < UNFITTING:
        verdict, advice = "failed", f"No clusters were found in common, so geometry cannot fix a rotation. {_MORE}"
    elif symmetry > SYMMETRIC:
        verdict, advice = "failed" if agreement < DISAGREED else "uncertain", (
            "The cloud is nearly symmetric, so a mirrored or turned map fits as well. "
            "A few dozen stimuli that all subjects see would settle it."
        )  # fmt: skip
    elif agreement < DISAGREED:
        verdict, advice = "failed", f"Fits to two halves of the rows found different rotations. {_MORE}"
    elif agreement < enough:
        verdict, advice = "uncertain", f"Fits to two halves of the rows agree only in part. {_MORE}"
    elif fit < FITTING:
        verdict, advice = "uncertain", (
            "The rotation is stable, but the clusters match only in part. "
            "Check that the subjects saw similar mixes of stimuli, or add stimuli that all of them see."
        )  # fmt: skip
    else:
        verdict, advice = "aligned", ""
    return Evidence(verdict, float(agreement), float(fit), dimensions, advice, symmetry)


def judge_paired(agreement: float, fit: float, dimensions: int, pairs: int) -> Evidence:
    """For a fit from pairs alone."""
    verdict: Verdict
    if pairs < 20:
        verdict, advice = "uncertain", f"{pairs} common stimuli are too few to check a rotation. Add more of them."
    elif agreement >= AGREED:
        verdict, advice = "aligned", ""
    else:
        verdict = "failed" if agreement < DISAGREED and fit < UNFITTING else "uncertain"
        advice = (
            "Two halves of the common stimuli give different rotations. "
            "Add more of them, and check that an id means the same stimulus in every subject."
        )
    return Evidence(verdict, float(agreement), float(fit), dimensions, advice)
