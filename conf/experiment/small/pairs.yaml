# @package _global_
defaults: [cohort, _self_]
align:
  paper: {seeds: 4, iterations: 100}
