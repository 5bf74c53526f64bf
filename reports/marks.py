"""Marks on a site's runs whose counts cannot be set side by side."""

from .history import Series
from .standing import SiteRun


def mark_differences(catalogues: list[Series]) -> list[str]:
    """Mark the runs that the front page shows of these series, and give the notice for it."""
    runs = [run for series in catalogues for each in series.backends.values() for run in each.runs]
    runs += (series.newest for series in catalogues)
    versions = {run.header["run"].get("catalogue") for run in runs}
    scopes = {(run.scope, *run.header["run"].get("patterns", [])) for run in runs}
    for run in runs:
        run.marks = _marks(run, len(scopes) > 1, len(versions) > 1)
    reasons = ["versions of the catalogue"] * (len(versions) > 1)
    reasons += ["levels or selections of cases"] * (len(scopes) > 1)
    if not reasons:
        return []
    return [
        f"These runs are from different {' and different '.join(reasons)}, "
        "so their counts cannot be compared. Each is marked."
    ]


def _marks(run: SiteRun, with_scope: bool, with_catalogue: bool) -> list[str]:
    settings = run.header["run"]
    found = []
    if with_scope:
        found.append(run.scope or "level not stated")
    if with_catalogue:
        found.append(f"catalogue {settings.get('catalogue', '')[:8] or 'not stated'}")
    if not settings.get("deviations", True):
        found.append("no deviations")
    if not run.header["complete"]:
        found.append("incomplete")
    return found + settings.get("shard_problems", [])
