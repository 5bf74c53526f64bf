"""The project's tasks. `nox --list` shows them, and arguments after `--` are passed on."""

import nox

nox.options.sessions = ["lint", "tests"]
nox.options.reuse_venv = "yes"

PROJECT = nox.project.load_toml("pyproject.toml")


def install(session: nox.Session, *groups: str, extra: tuple[str, ...] = ()) -> None:
    session.install("-e", ".", *nox.project.dependency_groups(PROJECT, *groups), *extra)


def install_with_toolchain(session: nox.Session, *groups: str, extra: tuple[str, ...] = ()) -> None:
    install(session, *groups, extra=extra)
    session.run("conformance", "setup")


@nox.session
def conformance(session: nox.Session) -> None:
    """Run the suite and write the report. Takes the arguments of `conformance run`."""
    install_with_toolchain(session)
    session.run("conformance", "run", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Test the project itself."""
    install_with_toolchain(session, "test")
    session.run(
        "pytest", "-n", "auto", "--dist", "worksteal", "-m", "not browser", *session.posargs
    )


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on everything, and strict mypy on the source."""
    install(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
