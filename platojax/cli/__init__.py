"""platojax: what two recordings have in common.

    platojax fit                                    a simulated demo, from trials to a shared space
    platojax fit data.path=my-study out=results     one space for many brains, with no shared stimuli
    platojax inspect data.path=my-study             what is there and what a fit would cost
    platojax encode data.path=my-study out=encoded  stop at embeddings
    platojax apply model=results data.path=more out=applied
                                                    new trials, or a new subject
    platojax fit -m seed=0,1,2 data.path=my-study out=sweep
    platojax gather sweep                           a sweep as one table
    platojax crm x=X.csv y=Y.csv confound=lag confound.rows=1 out=crm
                                                    CCA that holds a confound's correlation at zero

`platojax COMMAND --help` explains a command, and `platojax COMMAND --cfg job` lists every setting.
Exit status: 0 done, 2 bad input, 3 the alignment failed, 130 interrupted.
"""

import ast
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path

COMMANDS = ("fit", "inspect", "encode", "apply", "gather", "crm")
BAD_INPUT, FAILED, INTERRUPTED = 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Each is a module here with `main(arguments)` and a docstring."""
    command, *options = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("--help", "-h"):
        print(__doc__)
    elif command == "--version":
        print("platojax", import_module("importlib.metadata").version("platojax"))
    elif command not in COMMANDS:
        return complain(f"There is no command {command!r}. {suggestion(command, COMMANDS)}")
    elif {"--help", "-h"} & set(options):
        # Importing the module would load JAX, which takes a second or two.
        print(ast.get_docstring(ast.parse(Path(__file__).with_name(f"{command}.py").read_text(encoding="utf-8"))))
    else:
        try:
            return import_module(f"platojax.cli.{command}").main(options)
        except KeyboardInterrupt:
            print("\nplatojax: stopped. Run the same command again to continue.", file=sys.stderr)
            return INTERRUPTED
    return 0


def complain(message: object) -> int:
    print(f"platojax: {message}", file=sys.stderr)
    return BAD_INPUT


def suggestion(typed: str, choices: Sequence[str], otherwise: str = "") -> str:
    if close := get_close_matches(typed, choices, n=1):
        return f"Did you mean {close[0]}?"
    return otherwise or f"Choose from {', '.join(choices)}."
