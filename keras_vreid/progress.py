"""The progress bar for long work."""

import shutil

from tqdm import tqdm


def progress_bar(total: int | None, description: str, unit: str = "image") -> tqdm:
    """Returns a bar on standard error, drawn only on a terminal and only after a second."""
    # A terminal that reports no size, as in some containers, would otherwise get no bar.
    columns, rows = shutil.get_terminal_size()
    return tqdm(
        ncols=columns - 1,
        nrows=rows,
        total=total,
        desc=description,
        unit=unit,
        delay=1,
        disable=None,
        leave=False,
    )
