"""Stages on Ray Data. Each block is one row, which holds one pickled parcel of work or of results."""

import pickle
import traceback
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import pyarrow as pa
import ray
import ray.data

from unmask.pipelines.cluster.capacity import Capacity
from unmask.schemas.errors import UnfinishedError, UnmaskError

Stage = Callable[[Any], Iterable[Any]]
_COLUMN = "parcel"
_FAILED_STARTS = 8


def results_of(
    work: Iterable[Any],
    stage: Stage,
    capacity: Capacity,
    *,
    model: Callable[[], Stage] | None = None,
    in_order: bool = False,
) -> Generator[Any, None, None]:
    """Run `stage` on CPU workers, and then `model` in long-lived actors. Results come as they finish.

    Ray repeats a stage's lost work. What a dying model held is left out, for the caller to send again:
    Ray would keep it for that same actor, which has nowhere to restart if its machine is gone for good.
    """
    items = [{_COLUMN: pickle.dumps(item)} for item in work]
    dataset: ray.data.Dataset = ray.data.from_items(items, override_num_blocks=len(items))
    del items
    _configure(dataset.context, in_order)
    dataset = dataset.map_batches(
        partial(_through, stage),
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.TaskPoolStrategy(size=capacity.readers),
        num_cpus=capacity.reader_cpus,
    )
    if model is not None:
        dataset = _with_models(dataset, model, capacity)
    try:
        with closing(_finished(dataset, may_lose=model is not None)) as parcels:
            for parcel in parcels:
                if isinstance(parcel, UnmaskError):
                    raise parcel
                yield parcel
    except UnmaskError:
        raise
    except Exception as error:  # Ray Data's errors have no common base
        cause = str(getattr(error, "cause", None) or error).strip()
        raise UnfinishedError(
            f"the Ray cluster failed: {cause}\nRun the same command again to go on"
        ) from error


def _with_models(
    dataset: ray.data.Dataset, model: Callable[[], Stage], capacity: Capacity
) -> ray.data.Dataset:
    dataset.context.max_errored_blocks = -1
    dataset.context.max_consecutive_actor_init_deaths = _FAILED_STARTS
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*ray_remote_args")  # `max_restarts` has no other way in yet
        return dataset.map_batches(
            ModelActor,
            fn_constructor_args=(model,),
            batch_size=1,  # Ray insists on a size where there are GPUs
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(size=capacity.models, max_tasks_in_flight_per_actor=2),
            num_cpus=capacity.model_cpus,
            num_gpus=capacity.model_gpus,
            max_restarts=0,  # the pool starts a new actor in a dead one's place
        )


def _configure(context: ray.data.DataContext, in_order: bool) -> None:
    """`context` is the dataset's own copy."""
    context.target_max_block_size = 1  # a parcel moves on as soon as it is ready
    context.execution_options.preserve_order = in_order
    context.enable_progress_bars = context.print_on_execution_start = False
    context.raise_original_map_exception = True


def _finished(dataset: ray.data.Dataset, may_lose: bool) -> Generator[Any, None, None]:
    for bundle in dataset.iter_internal_ref_bundles():
        for reference in bundle.block_refs:
            try:
                yield from _parcels(ray.get(reference))
            except ray.exceptions.RayError:
                if not may_lose:
                    raise


def _block(parcel: Any) -> pa.Table:
    return pa.table({_COLUMN: pa.array([pickle.dumps(parcel)], pa.large_binary())})


def _parcels(block: pa.Table) -> Iterator[Any]:
    return map(pickle.loads, block[_COLUMN].to_pylist() if len(block) else ())


def _through(stage: Stage, block: pa.Table) -> Iterator[pa.Table]:
    """An error travels as a parcel, so that it reaches the user and is not taken for a lost worker."""
    for parcel in _parcels(block):
        try:
            yield from map(_block, [parcel] if isinstance(parcel, UnmaskError) else stage(parcel))
        except UnmaskError as error:
            yield _block(error)
        except Exception:
            yield _block(UnfinishedError(f"a worker failed:\n{traceback.format_exc()}"))


class ModelActor:
    def __init__(self, make: Callable[[], Stage]) -> None:
        self._make = make
        self._model: Stage | None = None

    def __call__(self, block: pa.Table) -> Iterator[pa.Table]:
        yield from _through(self._answer, block)

    def _answer(self, parcel: Any) -> Iterable[Any]:
        self._model = self._model or self._make()
        return self._model(parcel)
