"""The commands, and how every one of them ends."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from symgeo import __version__
from symgeo.cli.terminal import say
from symgeo.errors import ArgumentError, SymgeoError

REFUSED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141

COMMANDS = {
    "fit": "Fit a model to data, by several methods side by side.",
    "study": "Measure the bias of each method by simulation.",
    "generate": "Write a model's Cython source and its built module.",
    "latex": "Print a model's geometry as LaTeX.",
    "models": "List the catalogue of models.",
    "cache": "Show or clear the compiled models.",
}
HELP = """Type a density; get its geometry, a compiled simulator and bias-reduced estimates.

Examples:
  symgeo fit gamma
  symgeo fit weibull lives.csv --column hours --estimate "quantile(0.1)"
  symgeo generate my_model.toml -o build
"""


def application() -> App:
    app = App(
        name="symgeo",
        help=HELP,
        help_format="plaintext",
        version=f"symgeo {__version__}",
        default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
        result_action="return_int_as_exit_code_else_zero",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for place, (name, purpose) in enumerate(COMMANDS.items()):
        app.command(f"symgeo.cli.{name}:{name}", name=name, help=purpose, sort_key=place)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit code."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            code: int = application()(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain of the pipe there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except CycloptsError as error:
        say(f"Error: {error}\nAdd --help to see the options.")
        return MISUSED
    except (SymgeoError, OSError) as error:
        say(f"Error: {error}")
        return MISUSED if isinstance(error, ArgumentError) else REFUSED
    return code
