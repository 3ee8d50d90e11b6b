# @package _global_
# The size of the manual's tables: a minute or two each.
data:
  simulate: {noise: 2.0}
encoder:
  components: 128
  dims: 32
  network: {steps: 300, hidden: 128, batch: 256, rate: 1e-3}
