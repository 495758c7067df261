"""One function over many items: on threads, in processes that may crash, or on a Dask cluster."""

from hilum.parallel.progress import Progress, silent
from hilum.parallel.threads import cores, threaded

__all__ = ["Progress", "cores", "silent", "threaded"]
