# @package _global_
module: experiments.crm.patterns
tiny: {subjects: 1, voxels: 60}
