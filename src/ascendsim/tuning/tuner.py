"""`ascendsim.tune`: simulates every candidate, drops the faulty ones, and ranks the others by predicted time."""

import functools
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from ascendsim.compiler.driver import BuildOptions
from ascendsim.projects.third_party import find_include_directories
from ascendsim.runtime import device
from ascendsim.supervisor.pool import WORKER_LOST_MESSAGE, TaskPool
from ascendsim.supervisor.progress import ProgressBar
from ascendsim.supervisor.worker import DEFAULT_TIMEOUT_SECONDS, WorkerSettings, read_forwarded_variables
from ascendsim.support import cache
from ascendsim.support.errors import InputError
from ascendsim.tuning.candidates import Candidate, CandidateTask
from ascendsim.tuning.dependencies import get_installed_packages_key
from ascendsim.tuning.ranking import Ranking, rank_candidates
from ascendsim.tuning.result_cache import ResultCache
from ascendsim.tuning.space import Parameters, Space, expand_space, filter_candidates
from ascendsim.tuning.trials import FileTrial, FunctionTrial, ProgramTrial, Trial, require_parameters

type PathLike = str | os.PathLike[str]

# A crash or an error may have a cause outside the candidate, and is cheap to reproduce.
_CACHED_STATUSES = ("ok", "wrong", "findings", "timeout")
_TOOLCHAIN_VARIABLES = ("CXX", "CPATH", "CPLUS_INCLUDE_PATH", "PYTHONPATH")


def _to_path_list(paths: PathLike | Sequence[PathLike]) -> list[str]:
    return [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]


def _create_trial(
    trial: Callable[..., Any] | PathLike | Sequence[PathLike],
    include_dirs: list[str],
    defines: dict[str, object],
    arguments: Sequence[object],
    third_party: PathLike | None,
) -> Trial:
    """Convert the arguments of `tune` to one of the three forms of a trial."""
    paths = [] if callable(trial) else _to_path_list(trial)
    if missing := [path for path in paths if not os.path.isfile(path)]:
        raise InputError(f"{missing[0]}: no such file")
    if paths and not any(Path(path).suffix.lower() == ".py" for path in paths):
        build_options = BuildOptions(paths, [*include_dirs, *find_include_directories(paths, third_party)], defines)
        return ProgramTrial(build_options, tuple(map(str, arguments)))
    if include_dirs or defines or arguments:
        raise InputError(
            "include directories, macros and arguments apply only to C++ programs; a trial passes its own to `load`"
        )
    if callable(trial):
        return FunctionTrial.from_function(trial)
    if len(paths) != 1:
        raise InputError(f"`trial` must be one Python file or the C++ sources of one program, got {paths}")
    return FileTrial(Path(paths[0]))


def _list_candidates(trial: Trial, space: Space, pool: TaskPool[Any], settings: WorkerSettings) -> list[Parameters]:
    """Return the parameters of each candidate. A file is loaded on a worker, because it runs the user's code."""
    if not isinstance(trial, FileTrial):
        return expand_space(space)
    pool.add([functools.partial(trial.list_candidates, space, settings)])
    [(_, candidates)] = pool
    if candidates is None:
        raise InputError(f"{trial.path}: {WORKER_LOST_MESSAGE}")
    return list(candidates)


def _compute_run_key(trial: Trial, settings: WorkerSettings, keep_warnings: bool) -> str:
    """Return a digest of everything that affects results, except the dependencies that each candidate records."""
    variables = [os.environ.get(name) for name in _TOOLCHAIN_VARIABLES]
    return cache.compute_digest(
        trial.pickled if isinstance(trial, FunctionTrial) else repr(trial),
        repr((replace(settings.device, threads=None), keep_warnings, variables)),
        repr(settings.environment),
        settings.working_directory,
        settings.version,
        get_installed_packages_key(),
    )


def _compute_candidate_key(run_key: str, task: CandidateTask, has_timed_out: bool) -> str:
    """Return the key in the results file. Only a result with the status "timeout" depends on the timeout."""
    timeout = task.settings.timeout if has_timed_out else None
    return cache.compute_digest(run_key, repr(sorted(task.parameters.items())), str(timeout))


def _find_cached_candidate(result_cache: ResultCache, run_key: str, task: CandidateTask) -> Candidate | None:
    for has_timed_out in (False, True):
        if stored := result_cache.find(_compute_candidate_key(run_key, task, has_timed_out)):
            return replace(msgspec.convert(stored, Candidate), parameters=task.parameters, is_reused=True)
    return None


def _run_tasks(
    tasks: list[CandidateTask],
    pool: TaskPool[CandidateTask],
    result_cache: ResultCache,
    run_key: str,
    resume: bool,
    progress: ProgressBar,
) -> tuple[list[Candidate], set[tuple[str, str]]]:
    """Return the candidates in the order of `tasks`, and each dependency with the digest that a task saw."""
    candidates_by_task: dict[int, Candidate] = {}
    reads: set[tuple[str, str]] = set()
    for task in tasks:
        if resume and (cached := _find_cached_candidate(result_cache, run_key, task)):
            candidates_by_task[id(task)] = cached
        else:
            pool.add([task])
    status_counts = Counter(candidate.status for candidate in candidates_by_task.values())
    progress.update(status_counts, len(tasks))
    for task, result in pool:
        candidate, digests = result or (Candidate(task.parameters, "crash", reason=WORKER_LOST_MESSAGE), {})
        if candidate.status in _CACHED_STATUSES:
            key = _compute_candidate_key(run_key, task, has_timed_out=candidate.status == "timeout")
            result_cache.add(key, digests, msgspec.to_builtins(candidate))
        candidates_by_task[id(task)] = candidate
        reads.update(digests.items())
        status_counts[candidate.status] += 1
        progress.update(status_counts, len(tasks))
    return [candidates_by_task[id(task)] for task in tasks], reads


def tune(
    trial: Callable[..., Any] | PathLike | Sequence[PathLike],
    space: Space | None = None,
    *,
    where: Callable[..., Any] | None = None,
    include_dirs: Sequence[PathLike] = (),
    defines: Mapping[str, object] | None = None,
    arguments: Sequence[object] = (),
    third_party: PathLike | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    keep_warnings: bool = False,
    results: PathLike | None = None,
    resume: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Ranking:
    """Run `trial` with each combination of the values in `space` that `where` accepts, on the current `Device`'s chip.

    `trial` is a function that takes the parameters, launches kernels and returns (result, expected); a Python file that
    defines such a `trial`; or the sources of a C++ program that checks itself, whose macros are the parameters.
    `include_dirs`, `defines` and `arguments` apply only to a program.
    `third_party` is a directory with checkouts of opbase, ops-tensor or catlass. It defaults to ASCENDSIM_THIRD_PARTY.

    `timeout` is in seconds for each candidate, without its builds. A warning drops a candidate unless `keep_warnings`.
    Results are appended to the file `results`, which is in the cache by default, and are reused if `resume`.
    Candidates run on `jobs` worker processes, on the Dask cluster at the address `scheduler`, or on `executor`.
    """
    worker_trial = _create_trial(trial, _to_path_list(include_dirs), dict(defines or {}), arguments, third_party)
    environment = read_forwarded_variables(third_party)
    with TaskPool[Any](jobs, scheduler, executor) as pool, ProgressBar("tuning", progress) as progress_bar:
        worker_device = pool.limit_threads(replace(device.get_current_device(), check=True, profile=True))
        settings = WorkerSettings(worker_device, timeout, environment=environment)
        run_key = _compute_run_key(worker_trial, settings, keep_warnings)
        result_cache = ResultCache(Path(results) if results else cache.get_directory("sweeps") / f"{run_key}.jsonl")
        all_points = _list_candidates(worker_trial, {} if space is None else space, pool, settings)
        points = filter_candidates(all_points, where)
        if not any(points):
            raise InputError("there are no candidates: `space` has no parameters or no values, or `where` rejects all")
        if callable(trial):
            require_parameters(trial, points[0])
        tasks = [CandidateTask(worker_trial, parameters, settings, keep_warnings) for parameters in points]
        candidates, reads = _run_tasks(tasks, pool, result_cache, run_key, resume, progress_bar)
    return rank_candidates(candidates, reads, result_cache.path, isinstance(worker_trial, ProgramTrial))
