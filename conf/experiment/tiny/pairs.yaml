# @package _global_
defaults: [cohort, _self_]
align:
  effort: 0.1
  starts: 8
  paper: {seeds: 2, iterations: 10, rounds: 10, restarts: 20}
