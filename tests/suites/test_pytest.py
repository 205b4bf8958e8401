"""Real pytest, with the hand-made driver and caching allocator."""

import sys
import textwrap
from xml.etree import ElementTree

import pytest

from tests.support import MIB

HEAD = "import gc, os, pytest, torch; from fake_cuda import *; from fake_torch import *\n"
STARTS = "import pytest, fake_cuda\n@pytest.fixture(autouse=True, scope='session')\ndef gpu(): fake_cuda.start()\n"
PLUGIN = "-p", "harness.pytest_plugin"


class Suite:
    def __init__(self, pooled):
        self.pooled, self.leakcov, self.folder = pooled, pooled.leakcov, pooled.leakcov.folder

    def write(self, body, conftest=STARTS):
        """The body starts on line 2."""
        self.leakcov.script(self.pooled.script(""))
        self.leakcov.environment["PYTHONPATH"] += f":{self.folder / 'site-packages'}"
        self.leakcov.environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        (self.folder / "test_it.py").write_text(HEAD + textwrap.dedent(body).lstrip("\n"))
        (self.folder / "conftest.py").write_text(conftest)
        return self

    def audit(self, *arguments, options=("--no-tool",)):
        command = sys.executable, "-m", "pytest", "-q", "--strict-markers", "test_it.py", *arguments
        return self.leakcov("audit", *options, "--out", self.leakcov.out, "--", *command)

    def inside(self, *arguments):
        words = *PLUGIN, "--leakcov", "--leakcov-out=out", "--junitxml=own.xml", "test_it.py", *arguments
        return self.leakcov.other(sys.executable, "-m", "pytest", *words)

    def own_failures(self, tag="failure"):
        cases = ElementTree.parse(self.folder / "own.xml").iter("testcase")
        return {case.get("name"): case.find(tag).text for case in cases if case.find(tag) is not None}


@pytest.fixture
def suite(pooled):
    return Suite(pooled)


def scopes(ran):
    return {scope["name"].removeprefix("test_it.py::"): scope for scope in ran.result["scopes"]}


def outcomes(ran):
    return {name: scope["outcome"] for name, scope in scopes(ran).items()}


ONE_LEAKS = """
    REGISTRY = {}
    @pytest.mark.parametrize("case", range(6))
    def test_model(case):
        work = [Tensor((case + 1) * MIB) for _ in range(2)]; launch()
        if case == 4:
            REGISTRY["table"] = Tensor(64 * MIB)
"""


@pytest.mark.parametrize("workers", [(), ("-p", "xdist", "-n", "2")], ids=["alone", "xdist"])
def test_an_audit_names_the_one_test_that_leaks(suite, workers):
    ran = suite.write(ONE_LEAKS).audit(*workers)
    assert (ran.status, "6 passed" in ran.stdout) == (1, True)
    assert outcomes(ran) == {f"test_model[{case}]": "failure" if case == 4 else "passed" for case in range(6)}
    (leak,) = scopes(ran)["test_model[4]"]["items"]
    assert (leak["bytes"], leak["site"]) == (64 * MIB, "test_it.py:7")
    assert leak["held_by"] == "REGISTRY in test_it.py (dict, 1 tensor)"
    assert [(item["bytes"], item["blamed"]) for item in ran.items("leak")] == [(64 * MIB, True)]
    assert [name for name, outcome in ran.junit.items() if outcome == "failure"] == [
        "the program does not leak",
        "test_it.py::test_model[4]",
    ]
    assert (scopes(ran)["test_model[0]"]["peak_bytes"], scopes(ran)["test_model[4]"]["peak_bytes"]) == (
        2 * MIB,
        74 * MIB,
    )
    assert "FAIL test_it.py::test_model[4]: 64 MiB leaked" in ran.stderr


@pytest.mark.parametrize("workers", [(), ("-p", "xdist", "-n", "2")], ids=["alone", "xdist"])
def test_with_the_plugin_it_fails_in_pytests_own_reports(suite, workers):
    ran = suite.write(ONE_LEAKS).inside(*workers)
    assert (ran.status, "1 failed, 5 passed" in ran.stdout) == (1, True)
    ((name, text),) = suite.own_failures().items()
    assert name == "test_model[4]"
    assert [words for words in ("64 MiB", "test_it.py:7", "REGISTRY in test_it.py") if words not in text] == []
    assert outcomes(ran)["test_model[4]"] == "failure"


def test_the_plugin_imports_nothing_unless_asked_and_knows_its_marker(suite):
    suite.write("""
        @pytest.mark.leakcov(max_leak=0)
        def test_alone():
            import sys
            assert "LEAKCOV_SCRATCH" not in os.environ and "harness.model" not in sys.modules
    """)
    assert suite.leakcov.other(sys.executable, "-m", "pytest", *PLUGIN, "--strict-markers", "test_it.py").status == 0
    assert not (suite.folder / "leakcov-out").exists()


def test_the_projects_conftest_runs_once_and_its_options_work(suite):
    conftest = "open('ran', 'a').write('x')\ndef pytest_addoption(parser): parser.addoption('--mesh')\n"
    ran = suite.write("def test_it(request): assert request.config.getoption('mesh') == 'a b'", conftest).inside(
        "--mesh=a b"
    )
    assert (ran.status, (suite.folder / "ran").read_text(), outcomes(ran)) == (0, "x", {"test_it": "passed"})


def test_the_pytest_under_test_keeps_out_of_the_folders_of_real_runs(suite, tmp_path_factory):
    ran = suite.write("def test_it(tmp_path): print('folder', tmp_path)").audit("-s")
    assert f"folder {tmp_path_factory.getbasetemp()}/" in ran.stdout


def test_pytests_own_status_is_kept(suite):
    assert suite.write("def test_it(): pass").inside("-k", "nothing").status == pytest.ExitCode.NO_TESTS_COLLECTED


def test_the_plugin_works_under_an_audit_with_a_tool(suite):
    suite.write(ONE_LEAKS)
    ran = suite.audit(*PLUGIN, "--leakcov", "-k", "0", options=("--tool", suite.leakcov.tool("honest")))
    assert (ran.status, outcomes(ran)) == (0, {"test_model[0]": "passed"})


def test_what_a_teardown_or_a_collection_frees_is_no_leak(suite):
    ran = suite.write("""
        gc.disable()
        @pytest.fixture
        def field():
            block = alloc(8 * MIB); yield Tensor(); free(block)
        def test_fixture(field): launch()
        def test_cycle():
            loop = [Tensor()]; loop.append(loop); gc.collect()
        def test_caught():
            with pytest.raises(ZeroDivisionError) as caught:
                tensor = Tensor(); 1 / 0
        def test_skipped():
            tensor = Tensor(); pytest.skip()
        def test_last_builds_a_list():
            outputs = [(Tensor(), launch()) for _ in range(200)]
    """).inside()
    assert (ran.status, set(outcomes(ran).values())) == (0, {"passed", "skipped"})


def test_garbage_is_collected_only_when_a_test_seems_to_leak(suite):
    ran = suite.write("""
        start(); Tensor(); gc.disable(); collections = []; gc.callbacks.append(lambda *_: collections.append(1))
        @pytest.mark.parametrize("case", range(20))
        def test_clean(case):
            Tensor(); free(alloc(MIB))
            assert not collections
    """).inside()
    assert ran.status == 0


WIDER = """
    KEPT = []
    @pytest.fixture(scope="module")
    def model():
        weights = {{"w": Tensor(32 * MIB)}}; {}
        yield weights
    def test_first(model): launch()
    def test_gradients(model): model["grad"] = Tensor(32 * MIB)
    def test_last(model): launch()
"""


def test_a_wider_fixture_answers_for_what_it_made_and_what_tests_left_in_it(suite):
    ran = suite.write(WIDER.format("pass")).inside()
    assert (ran.status, set(outcomes(ran).values())) == (0, {"passed"})
    assert scopes(ran)["model (module fixture)"]["peak_bytes"] == 64 * MIB


def test_a_wider_fixture_that_leaks_is_blamed_and_no_test_is(suite):
    ran = suite.write(WIDER.format("KEPT.append(weights['w'])")).inside()
    assert [name for name, outcome in outcomes(ran).items() if outcome != "passed"] == ["model (module fixture)"]
    assert (ran.status, suite.own_failures()) == (1, {})
    assert "model (module fixture): 32 MiB leaked" in suite.own_failures("error")["test_last"]


def test_a_pile_that_tests_build_in_a_fixture_is_still_growth(suite):
    ran = suite.write("""
        @pytest.fixture(scope="session")
        def history(): return []
        @pytest.mark.parametrize("case", range(40))
        def test_adds(history, case): launch(); history.append(Tensor())
    """).audit()
    assert (ran.status, [item["bytes"] for item in ran.items("growth")]) == (1, [40 * MIB])


def test_a_leak_that_a_later_test_frees_is_still_the_first_ones(suite):
    ran = suite.write("""
        KEPT = []
        def test_leaves(): KEPT.append(alloc(8 * MIB))
        def test_tidies(): free(KEPT.pop())
    """).audit()
    assert outcomes(ran) == {"test_leaves": "failure", "test_tidies": "passed"}
    assert [(item["bytes"], item["released"]) for item in ran.items("leak")] == [(8 * MIB, True)]


def test_many_tests_that_leak_at_one_line_are_one_item_of_the_run(suite):
    ran = suite.write("""
        KEPT = []
        @pytest.mark.parametrize("case", range(30))
        def test_adds(case): launch(); KEPT.append(Tensor())
    """).audit()
    lost = [(item["class"], item["bytes"]) for item in ran.result["items"] if item.get("blamed")]
    assert (lost, set(outcomes(ran).values())) == ([("leak", 30 * MIB)], {"failure"})


def test_what_only_the_framework_holds_is_its_own_but_a_users_hook_is_not(suite):
    ran = suite.write("""
        torch.plans, torch.hooks = {}, []
        def test_first_use(): torch.plans["fft"] = Tensor(8 * MIB)
        def test_hook():
            seen = Tensor(8 * MIB); torch.hooks.append(lambda: seen)
    """).inside()
    assert outcomes(ran) == {"test_first_use": "passed", "test_hook": "failure"}
    assert [item["class"] for item in scopes(ran)["test_first_use"]["items"]] == ["retained"]


LIMITS = """
    KEPT = []
    pytestmark = pytest.mark.leakcov(max_peak="10MiB")
    @pytest.mark.leakcov(max_leak="4 MiB")
    def test_allowed(): KEPT.extend([Tensor(2 * MIB), alloc(2 * MIB)])
    @pytest.mark.leakcov(max_leak=1000)
    def test_over(): KEPT.append(Tensor(MIB))
    def test_peak(): Tensor(11 * MIB)
    @pytest.mark.leakcov(max_peak="1GiB")
    def test_closer_mark(): Tensor(11 * MIB)
    @pytest.mark.leakcov(max_leek="1MiB")
    def test_misspelt(): pass
"""


def test_markers_set_each_tests_limits(suite):
    ran = suite.write(LIMITS).inside()
    failures = suite.own_failures()
    assert list(failures) == ["test_over", "test_peak", "test_misspelt"]
    assert "over its max_leak of 1000 B" in failures["test_over"]
    assert "its peak was 11 MiB, over its max_peak of 10 MiB" in failures["test_peak"]
    assert "not max_leek" in failures["test_misspelt"]
    assert list(outcomes(ran).values()) == ["passed", "failure", "failure", "passed", "error"]


def test_an_allowed_or_suppressed_leak_does_not_fail_the_run(suite):
    (suite.folder / "rules.toml").write_text('[[rule]]\nfunction = "test_over"\nmax_bytes = "1MiB"\nreason = "known"\n')
    ran = suite.write(LIMITS).inside("-k", "allowed or over", "--leakcov-suppressions=rules.toml")
    assert (ran.status, outcomes(ran)) == (0, {"test_allowed": "passed", "test_over": "skipped"})


def test_failed_and_crashing_tests_are_not_blamed_and_the_others_are_judged(suite):
    ran = suite.write("""
        KEPT = []
        def test_cpu(): pass
        def test_fails():
            tensor = Tensor(); assert False
        def test_leaks(): KEPT.append(Tensor())
        def test_crashes():
            tensor = Tensor(); os.abort()
    """).audit("-p", "no:faulthandler")
    assert list(outcomes(ran).values()) == ["passed", "skipped", "failure", "error"]
    assert (ran.status, [item["site"] for item in ran.result["items"] if item.get("blamed")]) == (1, ["test_it.py:6"])


def test_tests_before_the_driver_starts_are_listed_and_the_one_that_starts_it_is_judged(suite):
    ran = suite.write("def test_cpu(): pass\ndef test_gpu(): start(); alloc(4 * MIB)", conftest="").audit()
    assert outcomes(ran) == {"test_cpu": "passed", "test_gpu": "failure"}


def test_a_tests_name_stays_text(suite):
    name = "a&b=c%41 <i>\N{GREEK SMALL LETTER PI}" + "x" * 600
    suite.write(
        f"@pytest.mark.parametrize('x', [1], ids=[{name!r}])\ndef test_it(x): alloc(MIB)\ndef test_next(): pass"
    )
    ran = suite.audit("-o", "disable_test_id_escaping_and_forfeit_all_rights_to_community_support=true")
    assert outcomes(ran) == {f"test_it[{name}]": "failure", "test_next": "passed"}


def test_a_plan_that_waits_for_its_finalizer_is_the_frameworks(suite):
    ran = suite.write("""
        import weakref
        class Plan:
            __module__ = "torch.fft"
        def test_it():
            plan = Plan(); plan.area = Tensor(8 * MIB); weakref.finalize(torch, id, plan)
    """).audit()
    assert outcomes(ran) == {"test_it": "passed"}


def test_paths_end_at_the_test_and_the_out_folder_does_not_move_pytests_root(suite, tmp_path_factory):
    suite.write(ONE_LEAKS).leakcov.out = tmp_path_factory.mktemp("elsewhere") / "out"
    ran = suite.inside("--leakcov-out", suite.leakcov.out, "-p", "xdist", "-n", "1")
    assert scopes(ran)["test_model[4]"]["items"][0]["path"] == ["test_model (test_it.py:7)"]


def test_the_flag_may_stand_in_the_projects_settings_and_main_returns_the_status(suite):
    (suite.write(ONE_LEAKS).folder / "pytest.ini").write_text(
        "[pytest]\naddopts = -p harness.pytest_plugin --leakcov\n"
    )
    ran = suite.leakcov.other(
        sys.executable, "-c", "import pytest; print('returned', int(pytest.main(['test_it.py'])))"
    )
    assert ("1 failed, 5 passed" in ran.stdout, ran.stdout.count("returned 1")) == (True, 1)


def test_an_attribute_of_a_test_object_that_lives_on_is_named(suite):
    keeps_it = "import pytest\n@pytest.fixture(autouse=True)\ndef keep(request): pytest.kept = request.instance\n"
    ran = suite.write(
        """
        class TestModel:
            def test_it(self): start(); self.batch = Tensor()
    """,
        keeps_it,
    ).audit()
    assert ".batch in " in scopes(ran)["TestModel::test_it"]["items"][0]["held_by"]


def test_a_test_that_a_plugin_forks_is_never_a_pass(suite):
    forks = """
        import os
        from _pytest.runner import runtestprotocol
        def pytest_runtest_protocol(item):
            if not os.fork():
                runtestprotocol(item, log=False); os._exit(0)
            return bool(os.wait())
    """
    ran = suite.write("def test_it(): start(); pytest.kept = Tensor()", textwrap.dedent(forks)).inside()
    assert (ran.status, outcomes(ran)) == (3, {"test_it": "error"})


def test_drafted_rules_waive_the_tests_that_leak(suite):
    suite.write(ONE_LEAKS).audit(options=("--no-tool", "--write-suppressions", "rules.toml"))
    ran = suite.inside("--leakcov-suppressions", "rules.toml")
    assert (ran.status, outcomes(ran)["test_model[4]"]) == (0, "skipped")
