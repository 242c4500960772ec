"""`python -m keras_vreid` is the `vreid` command."""

from keras_vreid.cli import main

if __name__ == "__main__":
    main()
