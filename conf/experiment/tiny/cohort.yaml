# @package _global_
# One set of shapes for every tiny experiment on brains, so that they share compilations.
data:
  simulate: {subjects: 2, stimuli: 600, held_out: 40, voxels: 32, features: 16, noise: 0.1}
encoder:
  components: 16
  dims: 16
  network: {steps: 10, hidden: 8, batch: 32}
