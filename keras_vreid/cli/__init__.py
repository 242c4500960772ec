"""The `vreid` command: options and printing, nothing else."""

import os
import sys

from keras_vreid.errors import InputError, TrainingError
from keras_vreid.messages import messages_shown


def main() -> None:
    """Runs a command. A user's mistake ends it with a message, and no traceback."""
    from keras_vreid.cli.app import app

    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    # A file's name may not fit the encoding of a pipe or an old console.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with messages_shown():
            app(prog_name="vreid")
    except (InputError, TrainingError) as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(
            f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}"
        )
