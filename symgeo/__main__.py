"""`python -m symgeo` is the command `symgeo`."""

import sys

from symgeo.cli.app import main

if __name__ == "__main__":
    sys.exit(main())
