# @package _global_
module: experiments.crm.theta
tiny: {frames: 300, bins: 5, draws: 99}
