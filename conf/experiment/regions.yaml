# @package _global_
defaults: [/data: folder, /encoder: paper, _self_]
module: experiments.brains.regions
tiny:
  defaults: [/experiment/tiny/cohort, _self_]
  shares: [0.9, 1]
small:
  defaults: [/experiment/small/cohort, _self_]
  shares: [0.4, 0.7, 1]
