"""Run an experiment: `python -m experiments experiment=NAME [size=tiny] out=OUT [SETTING=VALUE ...]`."""

from experiments.runner import main

main()
