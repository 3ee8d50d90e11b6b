# @package _global_
module: experiments.drift
tiny: {runs: 5, test_runs: 1, drifts: [3.0], subjects: 1}
