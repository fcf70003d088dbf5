"""Failures that the user can act on. Any other exception is a bug."""


class ParlourError(Exception):
    """Its text is a plain sentence or two: the cause, then the remedy."""


class TooLong(ParlourError):
    """A message that the model's context cannot hold."""


class WorkerDied(ParlourError):
    """The worker's process ended before it had answered."""


def explain(error: BaseException) -> str:
    """Says what to tell the user, whatever went wrong."""
    if isinstance(error, ParlourError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        where = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror}{where}. Check the disk and its permissions, then try again."
    if isinstance(error, MemoryError):
        return "This computer ran out of memory. Close other apps, then try again."
    return f"Something unexpected went wrong ({type(error).__name__}). The log has the details."
