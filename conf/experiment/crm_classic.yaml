# @package _global_
module: experiments.crm.classic
tiny: {x: [], y: []}
