"""The result of `tune`: the candidates in order of predicted time, with notes on whether the times are meaningful."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ascendsim.support.errors import InputError
from ascendsim.tuning.candidates import Candidate
from ascendsim.tuning.dependencies import compute_digest


@dataclass
class Ranking:
    """The candidates with the status "ok" are `ranked`, and all others are `dropped`."""

    ranked: list[Candidate]  # the fastest first
    dropped: list[Candidate]
    results: Path  # the results file
    notes: list[str] = field(default_factory=list)

    @property
    def best(self) -> Candidate:
        if not self.ranked:
            raise InputError(f"every candidate was dropped; the reason for the first is: {self.dropped[0].reason}")
        return self.ranked[0]

    def as_json(self) -> dict[str, Any]:
        best = self.ranked[0].parameters if self.ranked else None
        document = {"best": best, "ranked": self.ranked, "dropped": self.dropped, "notes": self.notes}
        return dict(msgspec.to_builtins(document))

    def __repr__(self) -> str:
        best = f", best {self.best.parameters} at {self.best.duration_us:.4g} us" if self.ranked else ""
        return f"<Ranking of {len(self.ranked)}, {len(self.dropped)} dropped{best}>"


def _find_ineffective_parameters(ranked: list[Candidate]) -> Iterator[str]:
    """Yield each parameter that was varied with the others fixed, and never changed the predicted time."""
    if not ranked:
        return
    for name in ranked[0].parameters:
        durations_by_others: dict[str, set[float | None]] = {}
        for candidate in ranked:
            other_parameters = repr({**candidate.parameters, name: None})
            durations_by_others.setdefault(other_parameters, set()).add(candidate.duration_us)
        was_varied = len(durations_by_others) < len(ranked)
        if was_varied and all(len(durations) == 1 for durations in durations_by_others.values()):
            yield name


def _find_changed_dependencies(reads: set[tuple[str, str]]) -> list[str]:
    """Return the names of the files and variables whose digest differs from one in `reads`.

    Data files are ignored, because a program may write them itself.
    """
    get_digest = functools.cache(compute_digest)
    changed = {name for name, digest in reads if not name.startswith("data:") and get_digest(name) != digest}
    return [name.partition(":")[2] for name in sorted(changed)]


def rank_candidates(
    candidates: list[Candidate], reads: set[tuple[str, str]], results_path: Path, is_program: bool
) -> Ranking:
    """Rank `candidates`. `reads` has each dependency with the digest that it had when a candidate read it."""
    ranked = [candidate for candidate in candidates if candidate.status == "ok"]
    ranked.sort(key=lambda candidate: candidate.duration_us or 0)
    dropped = [candidate for candidate in candidates if candidate.status != "ok"]
    notes = [
        f"{name} changed after a candidate read it, so the times may not be comparable; run again"
        for name in _find_changed_dependencies(reads)
    ]
    hint = "; a #define of it in the source must be inside #ifndef" if is_program else ""
    notes += [f"{name} made no difference to the predicted time{hint}" for name in _find_ineffective_parameters(ranked)]
    return Ranking(ranked, dropped, results_path, notes)
