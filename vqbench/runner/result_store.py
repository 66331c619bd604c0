"""Results in the cache. A result is valid only while its recorded dependencies are unchanged."""

from dataclasses import asdict, dataclass
from typing import Any

from vqbench.arrays import Model
from vqbench.components.dependencies import compute_dependency_digest
from vqbench.files import compute_digest
from vqbench.runner.cache import Cache
from vqbench.runner.jobs import Measurements, Provenance, TrialRecord
from vqbench.runner.worker_process import get_worker_environment
from vqbench.scoring import ScoreOutcome
from vqbench.status import Status


@dataclass(frozen=True)
class StoredArrays:
    """The models of a training job, or the estimates of a trial."""

    arrays: Model
    measurements: Measurements
    provenance: Provenance


class ResultStore:
    """The view that one run has of the cache. It reads each dependency once.

    The run accepts its own results even if a dependency has changed since, so that an edit during
    a run does not repeat the training for each trial. A later run rejects them.
    """

    def __init__(self, cache: Cache, run_id: str = "") -> None:
        self.cache, self.run_id = cache, run_id
        self._environment = get_worker_environment()
        self._digests: dict[str, str] = {}
        self._provenances: dict[str, Provenance] = {}

    def has_arrays(self, kind: str, key: str) -> bool:
        entry = self.cache.load_arrays(kind, key, metadata_only=True)
        return entry is not None and self._is_valid(entry[1])

    def load_arrays(self, kind: str, key: str) -> StoredArrays | None:
        entry = self.cache.load_arrays(kind, key)
        if entry is None or not self._is_valid(entry[1]):
            return None
        return StoredArrays(entry[0], *self._parse_metadata(entry[1]))

    def store_arrays(self, kind: str, key: str, result: StoredArrays) -> None:
        metadata = self._format_metadata(result.measurements, result.provenance)
        self.cache.store_arrays(kind, key, result.arrays, metadata)

    def load_record(self, key: str) -> TrialRecord | None:
        entry = self.cache.load_record("scores", key)
        if entry is None or not self._is_valid(entry):
            return None
        outcomes = tuple(
            ScoreOutcome(Status(status), cause, tuple(values), tuple(weights), tuple(capped), fault)
            for status, cause, values, weights, capped, fault in entry["outcomes"]
        )
        return TrialRecord(outcomes, *self._parse_metadata(entry))

    def store_record(self, key: str, record: TrialRecord) -> None:
        assert record.measurements is not None
        entry = self._format_metadata(record.measurements, record.provenance)
        entry["outcomes"] = [list(asdict(outcome).values()) for outcome in record.outcomes]
        self.cache.store_record("scores", key, entry)

    def intern_provenance(self, provenance: Provenance) -> Provenance:
        """Return one shared object for equal values, which most records of a run have."""
        return self._provenances.setdefault(compute_digest(vars(provenance)), provenance)

    def _format_metadata(
        self, measurements: Measurements, provenance: Provenance
    ) -> dict[str, Any]:
        return {
            "run_id": self.run_id,
            "measurements": vars(measurements),
            "provenance": vars(provenance),
        }

    def _parse_metadata(self, metadata: dict[str, Any]) -> tuple[Measurements, Provenance]:
        provenance = self.intern_provenance(Provenance(**metadata["provenance"]))
        return Measurements(**metadata["measurements"]), provenance

    def _is_valid(self, metadata: dict[str, Any]) -> bool:
        return metadata["run_id"] == self.run_id or all(
            self._get_digest(dependency) == digest
            for dependency, digest in metadata["provenance"]["dependencies"].items()
        )

    def _get_digest(self, dependency: str) -> str:
        if dependency not in self._digests:
            self._digests[dependency] = compute_dependency_digest(dependency, self._environment)
        return self._digests[dependency]
