"""`python -m packfed` is the `packfed` command."""

from packfed.cli import main

if __name__ == "__main__":
    main()
