# @package _global_
defaults: [/data: folder, /encoder: paper, _self_]
module: experiments.brains.run_effects
tiny:
  defaults: [/experiment/tiny/cohort, _self_]
  trials: 80
small:
  defaults: [/experiment/small/cohort, _self_]
