"""The papers' analyses and the project's benchmarks. They are run from a checkout, with `python -m`."""
