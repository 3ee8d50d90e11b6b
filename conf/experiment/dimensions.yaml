# @package _global_
defaults: [/data: folder, /encoder: paper, _self_]
module: experiments.brains.dimensions
tiny:
  defaults: [/experiment/tiny/cohort, _self_]
  components: [16]
  dims: [10]
  hidden: [8]
  depth: [1, 2]
small:
  defaults: [/experiment/small/cohort, _self_]
  components: [64, 128]
  dims: [16, 32, 64]
  hidden: [128]
  depth: [1, 2]
