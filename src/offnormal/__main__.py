"""`python -m offnormal`."""

from offnormal.cli import main

if __name__ == "__main__":
    main()
