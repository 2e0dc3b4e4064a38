"""Files written so that nothing is lost: not an input, an earlier version, or its privacy."""

import errno
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from symgeo.errors import DataError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft to write, which then takes the place and the mode of the file at `path`.

    So the file appears whole, or stays as it was. A link is followed.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.saving")
    try:
        before = target.stat() if os.path.lexists(target) else None
        if before is not None and not stat.S_ISREG(before.st_mode):
            raise DataError(f"Cannot write {path}: it is not a file.")
        if before is not None and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        draft.touch(0o666 if before is None else 0o600, exist_ok=False)
        try:
            yield draft
            if before is not None:
                _inherit(draft, before)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}.") from None


def _inherit(draft: Path, before: os.stat_result) -> None:
    for owner in (-1, before.st_uid) if hasattr(os, "chown") else ():
        with suppress(PermissionError):
            os.chown(draft, owner, before.st_gid)
    mode = stat.S_IMODE(before.st_mode)
    # What the old group was allowed must not pass to another.
    draft.chmod(mode if draft.stat().st_gid == before.st_gid else mode & ~stat.S_IRWXG)
