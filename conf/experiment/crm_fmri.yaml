# @package _global_
module: experiments.crm.fmri
tiny: {data: null}
