# @package _global_
defaults: [/data: folder, /encoder: paper, _self_]
module: experiments.brains.model_brain
tiny:
  defaults: [/experiment/tiny/cohort, _self_]
small:
  defaults: [/experiment/small/cohort, _self_]
