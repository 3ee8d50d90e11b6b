import sys

from experiments.benchmarks.features.measure import main

if __name__ == "__main__":
    main(sys.argv[1:])
