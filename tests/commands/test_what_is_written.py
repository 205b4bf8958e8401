"""What leakcov writes can be published, and spoils nothing."""

import tarfile

import pytest

from tests.support import MIB, require

FROM_THE_ENVIRONMENT = {"SOME_SERVICE": "Zq81-unremarkable-name", "HF_TOKEN": "hf_AbCdEfGhIjKlMnOpQrSt"}
ARGUMENTS = {
    "first-secret": ["--api-key", "first-secret"],
    "second-secret": ["-u", "app:second-secret"],
    "third-secret": ["--token-value", "third-secret"],
    "fourth-secret": ["-H", "Cookie: id=fourth-secret"],
    "sk-Fifth0Secret0123456789": ["sk-Fifth0Secret0123456789"],
    "sixth-secret": ["--anything=sixth-secret"],
}
PRINTS_ALL = "start(); alloc(MIB); print(sys.argv, dict(os.environ)); print(os.environ['HF_TOKEN'], file=sys.stderr)"


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode(errors="replace")


def test_no_secret_is_stored_by_an_audit_or_packed(leakcov):
    words = [word for each in ARGUMENTS.values() for word in each]
    tool = leakcov.tool("honest")
    leakcov(
        "audit", "--tool", tool, "--out", "out", "--", *leakcov.script(PRINTS_ALL), *words, env=FROM_THE_ENVIRONMENT
    )
    leakcov("report", "out", "--out", "again", "--pack", "run.tar.xz")
    with tarfile.open(leakcov.folder / "run.tar.xz") as archive:
        packed = b"".join(archive.extractfile(member).read() for member in archive).decode()
    stored = everything_in(leakcov.out) + packed
    assert [secret for secret in (*ARGUMENTS, *FROM_THE_ENVIRONMENT.values()) if secret in stored] == []
    assert "--api-key" in packed and "SOME_SERVICE" in packed


def test_no_secret_that_a_failing_case_prints_is_stored(leakcov):
    leakcov.script(f"{PRINTS_ALL}; sys.exit(1)")
    ran = leakcov.run("app.py", env=FROM_THE_ENVIRONMENT)
    stored = everything_in(leakcov.out)
    assert [secret for secret in FROM_THE_ENVIRONMENT.values() if secret in stored] == []
    assert (ran.status, "SOME_SERVICE" in stored) == (3, True)


def test_a_run_whose_disk_fills_can_be_recovered(leakcov):
    """The program fills a small disk, which leakcov and the later report see in a namespace of their own."""
    if leakcov.other(require("unshare"), "-rm", "true").status:
        pytest.skip("namespaces are not allowed here")
    program = leakcov.script("start(); alloc(8 * MIB); os.system('cat /dev/zero > disk/filler')")
    audit = " ".join(leakcov.command("audit", "--out", "disk/out", "--", *program))
    report = " ".join(leakcov.command("report", "disk/out", "--out", "out"))
    line = f"mkdir disk; mount -t tmpfs -o size=4m none disk && {audit}; echo $?; rm disk/filler; {report}"
    ran = leakcov.other("unshare", "-rm", "sh", "-c", line)
    assert (ran.stdout.split()[0], "No space left on device" in ran.stderr, "killed" in ran.said) == ("3", True, False)
    assert (ran.status, ran.result["program"], ran.result["leaked_bytes"]) == (1, "leaks", 8 * MIB)


RULES = """# Ours, reviewed in spring.
[[rule]]
site = "old.py:1"  # goes with the old solver
max_bytes = "1MiB"
reason = 'Kept on purpose.'
"""


@pytest.mark.parametrize("typed", [RULES, RULES.rstrip()], ids=["clean", "no last line end"])
def test_drafting_suppressions_keeps_comments_and_a_link(leakcov, typed):
    real, link = leakcov.folder / "real.toml", leakcov.folder / "rules.toml"
    real.write_text(typed)
    link.symlink_to(real.name)
    assert leakcov.audit("start(); alloc(8 * MIB)", "--write-suppressions", link).status == 1
    assert (link.is_symlink(), real.read_text().startswith(RULES)) == (True, True)
    assert leakcov.audit("start(); alloc(8 * MIB)", "--suppressions", link).status == 0


def test_writing_a_baseline_again_keeps_comments_and_a_link(leakcov):
    real, link = leakcov.folder / "real.toml", leakcov.folder / "known.toml"
    write = "-k", "driver/mem-alloc", "--write-baseline", link
    leakcov.run(*write)
    commented = link.read_text().replace("[[scope]]", "# The old cluster.\n[[scope]]  # ask before changing")
    link.unlink(), real.write_text(commented), link.symlink_to(real.name)
    leakcov.run(*write)
    assert (link.is_symlink(), real.read_text()) == (True, commented)


@pytest.mark.parametrize("option", ["--pack", "--matrix"])
def test_a_file_of_the_users_is_never_overwritten(leakcov, option):
    leakcov.audit("start()")
    (leakcov.folder / "notes.md").write_text("Mine")
    ran = leakcov("report", "out", "--out", "again", option, "notes.md")
    assert (ran.status, (leakcov.folder / "notes.md").read_text()) == (2, "Mine")


def test_an_earlier_pack_is_replaced(leakcov):
    leakcov.audit("start()")
    assert [leakcov("report", "out", "--out", "again", "--pack", "run.tar.xz").status for _ in range(2)] == [0, 0]
