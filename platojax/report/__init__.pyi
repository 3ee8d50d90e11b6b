from .crm import write_crm_report
from .crm_figures import plot_components, plot_held_out, plot_lags, plot_null, plot_similarity, plot_sweep, plot_weights
from .fit import write_fit_report
from .fit_figures import plot_agreement, plot_cohort, plot_pairs, plot_reliability, plot_within

__all__ = [
    "plot_agreement", "plot_cohort", "plot_components", "plot_held_out", "plot_lags", "plot_null", "plot_pairs",
    "plot_reliability", "plot_similarity", "plot_sweep", "plot_weights", "plot_within", "write_crm_report",
    "write_fit_report",
]  # fmt: skip
