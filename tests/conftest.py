import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from harness.build.compilers import Choices
from harness.build.probe import build_probe
from harness.model import places
from harness.runner.judging import report_of
from harness.store.archive import opened
from harness.store.merge import read_run
from tests.captures import Program
from tests.rig import ELSEWHERE, HERE, build_rig
from tests.support import Leakcov, build_doubles, build_once, plain_environment

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell has its background jobs ignore these, and every program that a test starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def own_root_for_inner_pytests(tmp_path_factory):
    """As it ends, a pytest deletes the folders of earlier runs under its root. A whole suite's can take minutes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_DEBUG_TEMPROOT", str(tmp_path_factory.mktemp("inner")))
        yield


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A build folder with the real probe in it, and the driver double."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "built"

    def build():
        build_probe(folder, Choices(strict=True))
        build_doubles(folder / "doubles")

    return build_once(folder, build)


@pytest.fixture(scope="session")
def rigs(built, tmp_path_factory):
    return lambda name: build_rig(name, built, tmp_path_factory.mktemp("rig"))


@pytest.fixture(params=HERE)
def rig(rigs, request):
    return rigs(request.param)


@pytest.fixture(params=HERE | ELSEWHERE)
def any_rig(rigs, request):
    return rigs(request.param)


@pytest.fixture
def leakcov(tmp_path, built):
    """With the double as the driver."""
    extra = {"LD_LIBRARY_PATH": str(built / "doubles"), "LEAKCOV_BUILD_DIR": str(built)}
    return Leakcov(tmp_path, plain_environment() | extra)


@pytest.fixture
def bare(tmp_path):
    """With no GPU, even on a machine that has one."""
    return Leakcov(
        tmp_path, plain_environment() | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "CUDA_VISIBLE_DEVICES": ""}
    )


@pytest.fixture(scope="session")
def recording():
    with opened(places.RECORDING) as folder:
        yield folder


@pytest.fixture(scope="session")
def recorded(recording):
    return report_of(recording, read_run(recording))


@pytest.fixture
def p():
    """A hand-made program, whose capture a test writes event by event."""
    return Program()
