"""A worker may have started programs, such as an MCP server. They end when it does."""

from contextlib import suppress


def end_children(pid: int) -> None:
    import psutil  # slow to import, and a worker needs it only at its end

    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
