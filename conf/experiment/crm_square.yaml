# @package _global_
module: experiments.crm.square
tiny: {channels: 5}
