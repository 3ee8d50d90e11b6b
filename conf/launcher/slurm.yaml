# @package _global_
# One Slurm array task for each job. Needs the slurm extra.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    cpus_per_task: 4
    mem_gb: 8
    timeout_min: 240
