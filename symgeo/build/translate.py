"""A process that runs Cython once, with its arguments, on the file that standard input names.

Cython spends most of a second loading its own parts. This does so at once, on a small file, so it
can be started while a model is still being derived. It is run by path, and imports no symgeo.
"""

import gc
import os
import sys
from pathlib import Path

_REHEARSAL = (
    "from sys import maxsize\ncdef double twice(double x) noexcept nogil:\n    return 2 * x\n"
)


def translate(source: Path, arguments: list[str]) -> bool:
    """Write the C file beside `source`, and say whether that succeeded."""
    from Cython.Compiler.CmdLine import parse_command_line
    from Cython.Compiler.Main import compile_single

    os.chdir(source.parent)
    options, (name,) = parse_command_line([*arguments, source.name])  # type: ignore[no-untyped-call]
    return not compile_single(name, options, None).num_errors  # type: ignore[no-untyped-call]


def main(arguments: list[str]) -> None:
    gc.disable()  # Cython frees almost nothing, and collecting would take a sixth of its time
    rehearsal = Path("rehearsal.pyx").absolute()
    rehearsal.write_text(_REHEARSAL)
    translate(rehearsal, arguments)
    source = os.fsdecode(sys.stdin.buffer.read())
    is_done = bool(source) and translate(Path(source), arguments)
    sys.stderr.flush()
    os._exit(not is_done)  # nor is there any need to free it all at the end


if __name__ == "__main__":
    main(sys.argv[1:])
