# @package _global_
module: experiments.crm.maps
tiny: {noise: [0.05, 9.55], repeats: 2, p: 3, q: 5}
