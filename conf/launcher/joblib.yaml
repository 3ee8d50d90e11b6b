# @package _global_
# Jobs run side by side on this machine. Each uses every core and a few GiB, so there are two at a time.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: 2
