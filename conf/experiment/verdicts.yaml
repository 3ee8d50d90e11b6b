# @package _global_
module: experiments.alignment.verdicts
tiny:
  fits: 1
  dims: [16]
  align: {effort: 0.3}
