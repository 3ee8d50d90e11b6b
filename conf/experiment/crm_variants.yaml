# @package _global_
module: experiments.crm.variants
tiny: {sparse: false, landmarks: 5, repeats: 1}
