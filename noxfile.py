"""The project's checks. `nox` runs those that CI does; `bench` and `fuzz` are run by name."""

import os
import shutil
from pathlib import Path

import nox

nox.needs_version = ">=2025.10.14"
# Test with the Pythons that are present, in CI too.
nox.options.error_on_missing_interpreters = False
nox.options.download_python = "never"

ROOT = Path(__file__).parent
PYPROJECT = nox.project.load_toml(ROOT / "pyproject.toml")
PYTHONS = nox.project.python_versions(PYPROJECT)
ALL_EXTRAS = "[fast,notebook,dask]"
DEBIAN_JARS = [
    f"/usr/share/java/{name}.jar" for name in ("logback-classic", "logback-core", "slf4j-api")
]


def install(session, extras, *groups):
    """Build the package and install it, with these extras and dependency groups."""
    session.install(f"{ROOT}{extras}", *nox.project.dependency_groups(PYPROJECT, *groups))


def scratch(session):
    folder = Path(session.create_tmp()).resolve()
    shutil.rmtree(folder)
    folder.mkdir()
    return folder


def leave_checkout(session):
    """Work in a copy without the package's source, so that only the built one can be imported."""
    folder = scratch(session)
    for name in ("tests", "docs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in [ROOT / "pyproject.toml", ROOT / "LICENSE", *ROOT.glob("*.md")]:
        shutil.copy(path, folder)
    session.chdir(folder)


@nox.session(python=PYTHONS)
def tests(session):
    """The tests, on each supported Python that is present, with 100% branch coverage."""
    install(session, ALL_EXTRAS, "tests", "integrations")
    leave_checkout(session)
    session.run("pytest", *session.posargs or ["--cov", "--cov-fail-under=100"])


@nox.session(name="tests-bare")
def tests_bare(session):
    """The tests with no extras, on the oldest structlog that is supported."""
    install(session, "", "tests")
    session.install(*(need.replace(">=", "==") for need in PYPROJECT["project"]["dependencies"]))
    leave_checkout(session)
    session.run("pytest", *session.posargs)


@nox.session
def messages(session):
    """The turn log against the message classes of the real model libraries."""
    install(session, "", "tests", "message-libraries")
    leave_checkout(session)
    session.run("pytest", "tests/format/test_message_libraries.py")


@nox.session
def lint(session):
    """ruff, on all code."""
    session.install(*nox.project.dependency_groups(PYPROJECT, "lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def typing(session):
    """Strict mypy, on the source."""
    install(session, ALL_EXTRAS, "typing")
    session.run("mypy")


@nox.session
def docs(session):
    """Every example in the README and the manual, and the notebook."""
    install(session, ALL_EXTRAS, "tests", "docs")
    leave_checkout(session)
    session.run("pytest", "tests/docs", *session.posargs)


@nox.session
def interop(session):
    """Our bytes against real logback's. LOGBACK_CLASSPATH names jars other than Debian's."""
    classpath = os.environ.get("LOGBACK_CLASSPATH")
    if not shutil.which("javac") or not (classpath or all(map(os.path.exists, DEBIAN_JARS))):
        stop = session.error if os.environ.get("CI") else session.skip
        stop("needs a JDK and logback: apt-get install default-jdk-headless liblogback-java")
    install(session, "", "tests")
    leave_checkout(session)
    classpath = classpath or os.pathsep.join(DEBIAN_JARS)
    session.run("pytest", "tests/interop", env={"LOGBACK_CLASSPATH": classpath})


@nox.session
def build(session):
    """The example runs outside the checkout, installed from the wheel and from a git URL."""
    session.install("build")
    folder = scratch(session)
    session.run("python", "-m", "build", "--outdir", folder, ROOT, silent=True)
    session.chdir(folder)
    for source in (*folder.glob("*.whl"), f"git+{ROOT.resolve().as_uri()}"):
        session.install("--force-reinstall", source)
        session.run("python", ROOT / "docs/examples/hotel.py")
        session.run("agentrecords", "check", "records")
        shutil.rmtree(folder / "records")


@nox.session(default=False)
def bench(session):
    """Our speed against the peers', with the `fast` extra and without."""
    install(session, "[fast,notebook]", "bench")
    leave_checkout(session)
    session.run("python", "-m", "tests.benchmarks", *session.posargs)


@nox.session(default=False)
def fuzz(session):
    """Coverage-guided fuzzing of the parser, for five minutes unless told otherwise."""
    install(session, "[fast]", "tests", "fuzz")
    leave_checkout(session)
    session.run("python", "-m", "tests.fuzz_parser", *session.posargs or ["-max_total_time=300"])
