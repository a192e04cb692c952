"""How many models a cluster runs, what each reserves, and how much text it is given at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from unmask.engine.remote.endpoint import is_remote
from unmask.engine.settings import Settings
from unmask.schemas.errors import UsageError

_MOST_CORES_PER_MODEL = 8


@dataclass(frozen=True, kw_only=True)
class Capacity:
    models: int
    model_gpus: int
    model_cpus: float
    readers: int
    reader_cpus: float
    # A parcel is the work that a dying worker takes with it, so it should last seconds.
    parcel_documents: int
    parcel_characters: int

    @staticmethod
    def of(nodes: Sequence[Mapping[str, float]], settings: Settings) -> "Capacity":
        """`nodes` are the resources of each living machine."""
        cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
        gpus = sum(int(node.get("GPU", 0)) for node in nodes)
        if not cores:
            raise UsageError("the Ray cluster has no CPUs to read documents with; start its workers first")
        if settings.device == "cuda" and not gpus:
            raise UsageError("--device cuda: the Ray cluster has no GPU; start its workers first")
        if gpus and settings.device in ("auto", "cuda") and not is_remote(settings):
            return Capacity(
                models=gpus,
                model_gpus=1,
                model_cpus=0,
                readers=sum(cores),
                reader_cpus=1,
                parcel_documents=1024,
                parcel_characters=2_000_000,
            )
        share = min(*cores, _MOST_CORES_PER_MODEL)
        # One client, so that the limits on requests to a remote model hold for the whole job.
        models = 1 if is_remote(settings) else sum(count // share for count in cores)
        # A quarter of each share stays free: models that held every core would wait for readers for ever.
        reader_cpus = min(share / 4, 1)
        return Capacity(
            models=models,
            model_gpus=0,
            model_cpus=share * 3 / 4,
            readers=int((sum(cores) - models * share * 3 / 4) / reader_cpus),
            reader_cpus=reader_cpus,
            parcel_documents=16 * settings.concurrency if is_remote(settings) else 64,
            parcel_characters=2_000_000 if is_remote(settings) else 40_000,
        )
