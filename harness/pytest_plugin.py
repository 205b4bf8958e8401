"""`pytest --leakcov`. pytest loads this at every start, so the rest of leakcov is imported only when it is asked for.

The probe has to be there from a process's start. So the first pytest starts a second one under an audit, and in
that one each test is judged as it ends.
"""

from __future__ import annotations  # an old pytest lacks some of these names, and must still start

import os
from pathlib import Path

import pytest

from .agent import PYTEST_MARKER

SCOPES_PLUGIN = "_leakcov.pytest_scopes"

_to_start_again: dict[pytest.Config, tuple[Path, Path | None]] = {}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("leakcov", "GPU memory leaks")
    group.addoption("--leakcov", action="store_true", help="fail each test that leaves GPU memory behind")
    group.addoption(
        "--leakcov-out", type=Path, default="leakcov-out/pytest", metavar="DIR", help="default: %(default)s"
    )
    group.addoption("--leakcov-suppressions", type=Path, metavar="F", help="rules that waive known leaks")


def _is_audited() -> bool:
    return "LEAKCOV_RUN" in os.environ


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """The first pytest must not run the project's conftest.py, and so cannot know the options that it adds."""
    known = early_config.known_args_namespace
    only_asks = known.help or known.version or getattr(known, "collectonly", False)
    if known.leakcov and not _is_audited() and not only_asks:
        _to_start_again[early_config] = known.leakcov_out, known.leakcov_suppressions
        known.noconftest = True
        args.clear()


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if config not in _to_start_again:
        return None
    from .cli.under_pytest import run_audited

    if config.invocation_params.plugins:
        raise pytest.UsageError("--leakcov starts pytest again, so name the plugins with -p and not as objects")
    if capture := config.pluginmanager.get_plugin("capturemanager"):
        capture.stop_global_capturing()
    return run_audited(list(map(str, config.invocation_params.args)), *_to_start_again.pop(config))


def pytest_configure(config: pytest.Config) -> None:
    scopes = config.pluginmanager.get_plugin(SCOPES_PLUGIN)
    if scopes is None:
        config.addinivalue_line("markers", PYTEST_MARKER)
    if not config.getoption("leakcov") or not os.environ.get("LEAKCOV_RUN"):
        return
    if scopes is None:
        raise pytest.UsageError("--leakcov has no probe: run `leakcov doctor`, and start Python without -S")
    from .runner.each_test import TestJudge

    scopes.judge = TestJudge(Path(os.environ["LEAKCOV_RUN"]), Path(os.environ["LEAKCOV_SCRATCH"]))
