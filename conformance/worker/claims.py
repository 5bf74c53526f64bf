"""What an adapter claims: checking it, and which graphs it covers."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import get_args

import numpy as np

from ..graph.dtypes import RECORDS
from ..graph.graph import FEATURES, Graph
from ..graph.profile import PROFILES, Profile
from ..graph.protocol import Capabilities, Kind
from ..onnx.models import FileGraph
from ..ops import OPS
from ..oracle.profiles import find_profile
from ..support.discovery import BackendSpec
from ..support.errors import UsageError
from .call_checks import type_in_words


def checked(claimed: object, spec: BackendSpec, folder: Path) -> Capabilities:
    """The capabilities in types that another process can read. `folder` is the adapter's."""
    if not isinstance(claimed, Capabilities):
        raise UsageError(f"{spec.name}: probe returned {type_in_words(claimed)}, not Capabilities")
    if claimed.kind not in get_args(Kind):
        raise UsageError(f"{spec.name}: the kind {claimed.kind!r} is not one of {get_args(Kind)}")
    for name in ("ops", "dtypes", "features", "deviations"):
        if isinstance(value := getattr(claimed, name), str | Path):
            raise UsageError(f"{spec.name}: {name} is a collection: write [{str(value)!r}]")
    for name in ("versions", "lost"):
        if not isinstance(getattr(claimed, name), Mapping):
            raise UsageError(f"{spec.name}: {name} is a dict, from each name to its text")
    if claimed.processes is not None and (
        type(claimed.processes) is not int or claimed.processes < 1
    ):
        raise UsageError(f"{spec.name}: processes is None or a whole number from 1")
    dtypes = claimed.dtypes
    if dtypes is not None:
        dtypes = frozenset(
            name if isinstance(name, str) else np.dtype(name).name for name in dtypes
        )
    return Capabilities(
        device=str(claimed.device),
        driver=str(claimed.driver),
        compiler=str(claimed.compiler),
        versions={str(name): str(version) for name, version in claimed.versions.items()},
        profile=_profile(claimed.profile, spec, folder),
        kind=claimed.kind,
        deviations=[_beside(folder, Path(path)) for path in claimed.deviations],
        ops=None if claimed.ops is None else frozenset(map(str, claimed.ops)),
        dtypes=dtypes,
        features=frozenset(map(str, claimed.features)),
        may_decline=bool(claimed.may_decline),
        processes=claimed.processes,
        takes_onnx=bool(claimed.takes_onnx),
        lost={str(name): str(reason) for name, reason in claimed.lost.items()},
    )


def _profile(source: str | Path | Profile, spec: BackendSpec, folder: Path) -> Profile:
    if not isinstance(source, Profile) and source not in PROFILES:
        source = folder / str(source) if (folder / str(source)).is_file() else str(source)
    try:
        return find_profile(source)
    except UsageError as error:
        raise UsageError(f"{spec.name}: {error}") from None


def _beside(folder: Path, path: Path) -> Path:
    """A relative path is from the adapter's folder, or failing that from the current one."""
    return folder / path if (folder / path).exists() else path.absolute()


def unclaimed(claims: Capabilities, graph: Graph) -> str | None:
    """Why the capabilities rule the graph out, if they do."""
    if missing := graph.features.difference(claims.features):
        return f"the feature {' and '.join(sorted(missing))} is not claimed"
    if claims.takes_onnx and isinstance(graph, FileGraph):  # it runs the file's own operators
        return None
    # Claiming a feature claims the ops that only it has.
    plain_ops = {node.op for node in graph.nodes if not (node.is_leaf or node.feature)}
    for needed, claimed in ((plain_ops, claims.ops), (graph.dtypes, claims.dtypes)):
        if claimed is not None and (lacking := needed.difference(claimed)):
            return f"no {', '.join(sorted(lacking))}"
    return None


def may_decline(claims: Capabilities, graph: Graph) -> bool:
    """Whether Unsupported is a proper answer to a graph that the capabilities do not rule out."""
    lists_both = claims.ops is not None and claims.dtypes is not None
    return claims.may_decline or not lists_both or bool(graph.features)


def notes(claims: Capabilities) -> Iterator[str]:
    """What the adapter claims that the suite lacks."""
    known = {"op": OPS, "dtype": RECORDS, "feature": FEATURES}
    for what, claimed in zip(known, (claims.ops, claims.dtypes, claims.features), strict=True):
        for name in sorted(set(claimed or ()).difference(known[what])):
            nearest = difflib.get_close_matches(name.lower(), known[what], n=1)
            hint = f" The nearest is {nearest[0]!r}." if nearest else ""
            yield f"It claims the {what} {name!r}, which the suite does not have.{hint}"
