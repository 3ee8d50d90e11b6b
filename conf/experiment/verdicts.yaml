# @package _global_
module: experiments.alignment.verdicts
tiny:
  fits: 1
  dims: [24]
  align: {effort: 0.3}
