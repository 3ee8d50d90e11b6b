# @package _global_
defaults: [cohort, _self_]
align:
  effort: 0.3
  paper: {seeds: 4, iterations: 30, rounds: 20, restarts: 20}
