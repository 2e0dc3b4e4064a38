"""Results go to standard output, and all else to standard error. No text is read as markup."""

import ast
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """A name from a file cannot steer the terminal, nor fail in its encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    return _CONTROL.sub(" ", text).encode(encoding, "backslashreplace").decode(encoding)


def worded(message: object) -> str:
    """The library's advice, in the words of the command line."""
    text = re.sub(r"model\.fix\((\w+)=\.\.\.\)", r"--fix \1=VALUE", str(message))
    return re.sub(r"`(\w+)=([^`]+)`", lambda option: _flag(*option.groups()), text)


def _flag(name: str, text: str) -> str:
    """An option that is safe to paste into a shell, whatever a file called its columns."""
    flag = f"--{name.replace('_', '-')}"
    try:
        value = ast.literal_eval(text)
    except ValueError, SyntaxError:
        value = text
    match name, value:
        case "missing", "drop":
            return "--missing drop (or --drop-missing)"
        case _, True:
            return flag
        case _, tuple(sides):
            return f"{flag} {':'.join('' if x is None else str(x) for x in sides) or 'none'}"
        case _, str() if "'" in value and not re.search(r'["$`\\!]', value):
            return f'{flag} "{value}"'
    return f"{flag} {shlex.quote(value if isinstance(value, str) else text)}"


def show(text: str = "") -> None:
    print(plain(text))


def say(text: str) -> None:
    print(plain(text), file=sys.stderr)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
    """The first `labels` columns are words, and the rest numbers. No cell is ever cut."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for k, name in enumerate(header):
        table.add_column(Text(plain(name)), justify="left" if k < labels else "right")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console = Console(width=10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def progress(activity: str) -> Iterator[Callable[[str], None]]:
    """A spinner, on a terminal only. It gives a function that changes its words."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with Console(stderr=True).status(Text(plain(activity))) as status:
        yield lambda words: status.update(Text(plain(words)))
