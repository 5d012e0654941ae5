"""`python -m cmrlab` is the `cmrlab` command."""

from cmrlab.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
