"""``python -m sklas``."""

from sklas._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
