# @package _global_
module: experiments.crm.mains
tiny: {recording: null, window: 12, highest: 110}
