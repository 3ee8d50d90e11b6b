# @package _global_
module: experiments.crm.words
tiny: {transcript: null, rate: 20, reach: 0.6, step: 0.3, folds: 5, pca: 3, participants: 2, channels: 5}
