"""The commands, and how every one of them ends."""

import errno
import json
import os
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from symgeo import __version__
from symgeo.cli.terminal import say, worded
from symgeo.errors import ArgumentError, SymgeoError

REFUSED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141

COMMANDS = {
    "fit": "Fit a model to data, by several methods side by side.",
    "compare": "Fit several laws to the same data, and rank them.",
    "study": "Measure the bias of each method by simulation.",
    "generate": "Write a model's Cython source and its built module.",
    "latex": "Print a model's geometry as LaTeX.",
    "models": "List the catalogue of models.",
    "cache": "Show or clear the compiled models.",
}
HELP = """Type a density; get its geometry, a compiled simulator and bias-reduced estimates.

For example:
  symgeo fit gamma
  symgeo fit weibull lives.csv --column hours --estimate "quantile(0.1)"
  symgeo generate my_model.toml -o build
"""


def application(wanted: str | None) -> App:
    app = App(
        name="symgeo",
        help=HELP,
        help_format="plaintext",
        version=f"symgeo {__version__}",
        default_parameter=Parameter(
            negative=(), json_list=False, json_dict=False, show_default=False
        ),
        result_action="return_int_as_exit_code_else_zero",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for place, (name, purpose) in enumerate(COMMANDS.items()):
        # A command is imported only when it is run, and then its docstring is its help.
        summary = {} if name == wanted else {"help": purpose}
        app.command(f"symgeo.cli.{name}_command:{name}", name=name, sort_key=place, **summary)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit code."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            code: int = application(words[0] if words else None)(words)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except CycloptsError as error:
        return _fail(f"{error} Add --help to see the options.", MISUSED, words)
    except (SymgeoError, OSError) as error:
        if isinstance(error, OSError) and _is_closed_pipe(error):
            # Python flushes once more at exit, and would complain of the pipe there.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_CLOSED
        return _fail(worded(error), MISUSED if isinstance(error, ArgumentError) else REFUSED, words)
    return code


def _is_closed_pipe(error: OSError) -> bool:
    """Windows calls a write to one an invalid argument, as it does a bad name for a file."""
    is_unnamed = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return is_unnamed or isinstance(error, BrokenPipeError)


def _fail(message: str, code: int, words: list[str]) -> int:
    say(f"Error: {message}")
    if "--json" in words:
        print(json.dumps({"error": message}))
    return code
