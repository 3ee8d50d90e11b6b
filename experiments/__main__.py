"""Run an experiment: `python -m experiments experiment=NAME [size=tiny] out=OUT [SETTING=VALUE ...]`."""

import sys

from experiments.runner import main

sys.exit(main(sys.argv[1:]))
