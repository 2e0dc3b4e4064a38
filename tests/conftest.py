import os
import shutil
import tempfile

from hypothesis import settings

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


def pytest_configure(config):
    """Workers inherit one cache, which is not the user's unless SYMGEO_CACHE says so."""
    if "SYMGEO_CACHE" not in os.environ:
        folder = os.environ["SYMGEO_CACHE"] = tempfile.mkdtemp(prefix="symgeo-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
