"""The progress bar for long work."""

from tqdm import tqdm


def progress_bar(total: int | None, description: str, unit: str = "image") -> tqdm:
    """Returns a bar on standard error, drawn only on a terminal and only after a second."""
    return tqdm(total=total, desc=description, unit=unit, delay=1, disable=None, leave=False)
