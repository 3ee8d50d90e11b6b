# @package _global_
module: experiments.crm.calibration
tiny: {cases: [white, previous_row_only], sets: 2}
