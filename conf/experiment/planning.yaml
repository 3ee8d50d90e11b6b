# @package _global_
defaults: [/data: folder, /encoder: default, _self_]
module: experiments.brains.planning
tiny:
  defaults: [/experiment/tiny/cohort, _self_]
  stimuli: [590]
  repeats: []
  noise: []
