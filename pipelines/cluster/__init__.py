"""A job on a Ray cluster. Importing this does not import Ray."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from unmask.pipelines.job import Job
from unmask.schemas.errors import UsageError


def job_on(ray: bool | str | None) -> Callable[..., Job]:
    """What makes a job for `ray`: an address, True for the cluster at hand, or nothing for a local job."""
    if ray is None or ray is False:
        return Job
    if find_spec("ray") is None:
        raise UsageError('--ray needs an extra: run `pip install ".[ray]"` in the folder of unmask')
    from unmask.pipelines.cluster.driver import ClusterJob

    return partial(ClusterJob, address=None if ray is True else ray or None)
