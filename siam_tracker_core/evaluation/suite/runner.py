"""Runs trackers on the cases of a suite, one source clip per job."""

from functools import partial

from siam_tracker_core.evaluation.suite.cases import Case
from siam_tracker_core.evaluation.suite.source_clips import SourceClip, run_variants
from siam_tracker_core.evaluation.suite.tallies import Tally, TrackerTallies, tally_run
from siam_tracker_core.evaluation.suite.variants import CHANGE_LENGTH, create_unchanged
from siam_tracker_core.evaluation.tracker_specs import TrackerSpec
from siam_tracker_core.evaluation.workers import ProgressCallback, ignore_progress, run_jobs


def run_suite(
    cases: list[Case],
    specs: list[TrackerSpec],
    *,
    workers: int | None = None,
    threads: int = 1,
    on_progress: ProgressCallback = ignore_progress,
) -> list[TrackerTallies]:
    """The tallies of each tracker. `on_progress` gets the frames done and the total, counting each frame once."""
    cases_by_clip: dict[SourceClip, list[Case]] = {}
    for case in cases:
        cases_by_clip.setdefault(case.target.clip, []).append(case)
    jobs = [(clip_cases, sum(len(case.variant) for case in clip_cases)) for clip_cases in cases_by_clip.values()]
    results = run_jobs(partial(_run_clip_cases, specs), jobs, workers, threads, on_progress)
    return [{key: each[index] for result in results for key, each in result.items()} for index in range(len(specs))]


def _run_clip_cases(specs: list[TrackerSpec], cases: list[Case]) -> dict[str, list[Tally]]:
    unchanged = {case.target.sequence: case.variant for case in cases if case.group == case.target.set_name}
    for case in cases:
        if case.variant.change_index is not None:
            unchanged.setdefault(case.target.sequence, create_unchanged(case.target.sequence, CHANGE_LENGTH))
    variants = list(dict.fromkeys([*(case.variant for case in cases), *unchanged.values()]))
    runs = run_variants(cases[0].target.clip, variants, specs)
    tallies = {}
    for case in cases:
        control = unchanged.get(case.target.sequence)
        tallies[case.key] = [
            tally_run(case.variant, run, runs[control][index] if control else None)
            for index, run in enumerate(runs[case.variant])
        ]
    return tallies
