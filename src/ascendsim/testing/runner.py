"""Runs the jobs of `ascendsim test` on a pool of workers."""

from collections import Counter
from collections.abc import Callable, Sequence

from ascendsim.supervisor.pool import WORKER_LOST_MESSAGE, TaskPool
from ascendsim.supervisor.progress import ProgressBar
from ascendsim.testing.discovery import DiscoveredProject
from ascendsim.testing.gtest import suite_runner
from ascendsim.testing.jobs import ListingJob
from ascendsim.testing.options import RunOptions
from ascendsim.testing.results import Job, TestResult

# The index of an initial job, followed by an index into what each job on the way to an item returned.
type _SortKey = tuple[int, ...]


def create_initial_jobs(project: DiscoveredProject, options: RunOptions) -> list[Job]:
    """Return the job that lists the cases of `project`, and one for each of its GoogleTest suites."""
    jobs: list[Job] = [ListingJob(project, options)]
    if options.unit_tests and not project.explicit_files:
        jobs += suite_runner.create_jobs(project, options)
    return jobs


def run_jobs(
    jobs: Sequence[Job], pool: TaskPool[Job], progress: ProgressBar, report_result: Callable[[TestResult], None]
) -> list[TestResult]:
    """Run `jobs` and their follow-up jobs, and call `report_result` as each result arrives.

    The order of the returned results does not depend on which jobs finish first.
    """
    sort_keys: dict[int, _SortKey] = {id(job): (index,) for index, job in enumerate(jobs)}
    results: dict[_SortKey, TestResult] = {}
    status_counts = Counter[str]()
    remaining_count = sum(job.expected_result_count for job in jobs)
    pool.add(jobs)
    for job, items in pool:
        if items is None:
            items = [TestResult(job.operator, "", "error", WORKER_LOST_MESSAGE)]
        parent_key = sort_keys.pop(id(job))
        follow_ups: list[Job] = []
        for index, item in enumerate(items):
            if isinstance(item, TestResult):
                results[*parent_key, index] = item
                status_counts[item.status] += 1
                report_result(item)
            else:
                sort_keys[id(item)] = (*parent_key, index)
                follow_ups.append(item)
        pool.add(follow_ups, at_front=True)  # so that one operator finishes before the next starts
        remaining_count += sum(follow_up.expected_result_count for follow_up in follow_ups) - job.expected_result_count
        progress.update(status_counts, len(results) + remaining_count)
    return [results[key] for key in sorted(results)]
