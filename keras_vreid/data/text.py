"""Reads a text file that lists images."""

import re
from pathlib import Path

from keras_vreid.errors import InputError

MAX_TEXT_BYTES = 2 * 1024**3
# A spreadsheet would run such a cell as a formula. A leading apostrophe keeps it text, and
# reading takes that off again.
FORMULA = re.compile(r"'*(?![-+]?\d+(\.\d+)?$)[=+\-@\t\r]")


def read_text(file: Path, encoding: str = "utf-8-sig") -> str:
    """Returns the text, with any line ending as a newline."""
    if file.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{file} is over 2 GiB, the limit for a text file. Use Parquet.")
    try:
        text = file.read_text(encoding=encoding)
    except UnicodeDecodeError as error:
        row = error.object[: error.start].count(b"\n") + 1
        raise InputError(f'{file}, row {row}: not UTF-8 text. Save it as "CSV UTF-8".') from error
    if "\0" in text:
        raise InputError(f'{file} holds NUL bytes, so it is not UTF-8. Save it as "CSV UTF-8".')
    return text
