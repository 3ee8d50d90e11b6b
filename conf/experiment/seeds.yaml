# @package _global_
defaults: [/data: folder, /encoder: paper, _self_]
module: experiments.brains.seeds
tiny:
  defaults: [/experiment/tiny/pairs, _self_]
small:
  defaults: [/experiment/small/pairs, _self_]
