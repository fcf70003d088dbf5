"""The check that a download or a conversion has room."""

import shutil
from pathlib import Path

from backend.errors import ParlourError
from backend.units import size_text

SPARE_DISK = 200_000_000  # chats must still be saved


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed and needed + SPARE_DISK > free:
        raise ParlourError(
            f"This needs {size_text(needed + SPARE_DISK)} of disk space and {size_text(free)} is "
            "free. Free some space, or choose another folder for models."
        )
