# @package _global_
defaults: [/data: folder, /encoder: paper, _self_]
module: experiments.brains.within
tiny:
  defaults: [/experiment/tiny/cohort, _self_]
  networks: {hidden: 8, steps: 30, batch: 64}
small:
  defaults: [/experiment/small/cohort, _self_]
  networks: {hidden: 128, steps: 500, batch: 512}
