"""From Cython source to a loaded module, through a cache."""
