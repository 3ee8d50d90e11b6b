# @package _global_
# One set of shapes for every tiny experiment on brains, so that they share compilations.
# With fewer stimuli or voxels, an unpaired fit finds nothing.
data:
  simulate: {subjects: 2, stimuli: 1500, held_out: 40, voxels: 128, features: 10, noise: 0.5}
encoder:
  components: 16
  dims: 10
  network: {steps: 10, hidden: 8, batch: 32}
