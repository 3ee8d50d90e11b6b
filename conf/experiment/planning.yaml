# @package _global_
defaults: [/data: folder, /encoder: default, _self_]
module: experiments.brains.planning
tiny:
  defaults: [/experiment/tiny/pairs, _self_]
  stimuli: [1490]
  repeats: []
  noise: []
small:
  stimuli: [500]
  noise: [2.0]
  subjects: [2]
