"""Marks on a site's runs whose counts cannot be set side by side."""

from .history import Platform, Snapshot


def mark_differences(platforms: list[Platform]) -> list[str]:
    """Mark the runs whose counts cannot be set side by side, and say why for the page."""
    runs = [each.newest for each in platforms]
    runs += (run for each in platforms for one in each.backends.values() for run in one.runs)
    catalogues = {run.results["run"].get("catalogue") for run in runs}
    scopes = {(run.scope, *run.results["run"].get("patterns", [])) for run in runs}
    for run in runs:
        run.marks = _marks(run, len(scopes) > 1, len(catalogues) > 1)
    reasons = ["versions of the catalogue"] * (len(catalogues) > 1)
    reasons += ["levels or selections of cases"] * (len(scopes) > 1)
    if not reasons:
        return []
    return [
        f"These runs are from different {' and different '.join(reasons)}, "
        "so their counts cannot be compared. Each is marked."
    ]


def _marks(run: Snapshot, with_scope: bool, with_catalogue: bool) -> list[str]:
    settings = run.results["run"]
    found = []
    if with_scope:
        found.append(run.scope or "level not stated")
    if with_catalogue:
        found.append(f"catalogue {settings.get('catalogue', '')[:8] or 'not stated'}")
    if not settings.get("deviations", True):
        found.append("no deviations")
    if not run.results["complete"]:
        found.append("incomplete")
    return found + settings.get("shard_problems", [])
