"""symgeo cache"""

from typing import Literal

from symgeo.build.cache import cache_directory, cached_files, clear
from symgeo.build.compiler import SUFFIX
from symgeo.cli.terminal import show


def cache(action: Literal["show", "clear"] = "show", /) -> None:
    """Show or clear the compiled models. SYMGEO_CACHE sets their folder.

    Parameters
    ----------
    action
        Clearing removes only what symgeo wrote. Models are built again when they are needed.
    """
    files = cached_files()
    modules = sum(path.name.endswith(SUFFIX) for path in files)
    megabytes = sum(path.stat().st_size for path in files) / 1e6
    contents = f"{modules} compiled module{'s' * (modules != 1)}, {megabytes:.1f} MB"
    if action == "clear":
        clear()
    show(f"{cache_directory()}: {'removed ' * (action == 'clear')}{contents}")
