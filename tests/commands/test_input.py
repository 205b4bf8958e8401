"""Times, sizes, launchers' lines and archives, as people write and pack them."""

import shlex
import shutil
import subprocess
import tarfile
import tracemalloc

import pytest

from harness.model.units import parse_seconds, parse_size
from harness.record.launching.launch_lines import split_launch
from harness.store.archive import pack
from harness.store.runs import RunFolder
from tests.handmade import log, make_run, process
from tests.support import MIB

TIMES = {
    "90": 90, "1e3": 1000, "0.5s": 0.5, "5min": 300, "5 Minutes": 300, "1h30m": 5400, "1h 30m 5s": 5405, "1.5h": 5400,
    "2d": 172800, "1:30:00": 5400, "30:15": 1815, "2-00:00:00": 172800, "1-12": 129600, "1-00:30": 88200,
}  # fmt: skip
SIZES = {
    "16,777,216": 16 * MIB, "16,777,216 bytes": 16 * MIB, "16.777.216": 16 * MIB, "16 777 216": 16 * MIB,
    "16\u202f777\u202f216 B": 16 * MIB, "1_024 MiB": 1024 * MIB, "1.024 bytes": 1024, "1.500 KiB": 1536,
}  # fmt: skip


@pytest.mark.parametrize(("text", "seconds"), TIMES.items())
def test_times(text, seconds):
    assert parse_seconds(text) == seconds


@pytest.mark.parametrize(("text", "size"), SIZES.items())
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "0", "-5", "soon", "1:90:00", "5ms", "nan", "inf", "30m1h", "1,5h"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(ValueError, match="is not a time"):
        parse_seconds(text)


@pytest.mark.parametrize("text", ["1,5GiB", "16,77,216", "0,500 GiB"])
def test_a_comma_that_may_be_a_decimal_one_is_refused(text):
    with pytest.raises(ValueError, match="is not a size"):
        parse_size(text)


@pytest.mark.parametrize(
    "line",
    [
        "srun | sh -c x",
        "srun -N2 -n 8 --gpus-per-node 4 --cpu-bind=cores -l | sh",
        "srun -J test -o sort --exclusive | env A=1 sh",
        "srun -K | sh",
        "srun -vvv -lN2 -un 4 | sh",
        "srun -lJ test | sh",
        "mpirun -np 4 --mca btl self -x env --oversubscribe | sh -n 3",
        "/opt/mpi/mpiexec.mpich -genv A true -ppn 2 -n 4 | sh",
        "mpiexec -n 4 --ppn 2 --env OMP_NUM_THREADS=8 | sh app",
        "mpiexec -n 4 -d 8 --cpu-bind depth --no-vni | sh",
        "mpirun -d -n 4 | sh",
        "flux run -N 2 -n4 -x --gpus-per-task=1 -o gpu-affinity=off | sh",
    ],
)
def test_a_launchers_line_is_split_before_its_program(line):
    launcher, program = map(shlex.split, line.split("|"))
    assert split_launch([*launcher, *program]) == (launcher, program)


@pytest.mark.parametrize(
    "launcher", ["srun -D work", "srun -Dwork", "srun -lDwork", "srun --chdir=work", "mpirun -wd work"]
)
@pytest.mark.parametrize(("typed", "found"), [("./app", "{}/work/app"), ("app", "{}/work/app"), ("sh", "sh")])
def test_a_programs_path_starts_at_the_ranks_folder(tmp_path, monkeypatch, launcher, typed, found):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "work").mkdir()
    (tmp_path / "work/app").touch(0o755)
    assert split_launch([*launcher.split(), typed]) == (launcher.split(), [found.format(tmp_path)])


@pytest.mark.parametrize(
    "line", ["sh -c srun", "mpirun -n 1 sh : -n 1 env", "srun --multi-prog sh", "srun --unheard-of sh env", "srun -n 2"]
)
def test_a_line_that_cannot_be_split_for_certain_is_left_whole(line):
    assert split_launch(line.split()) is None


@pytest.mark.parametrize(("form", "inside"), [("zip", "."), ("zip", "ci/out"), ("gztar", "ci/out"), ("tar", "ci")])
def test_a_run_opens_from_the_archives_that_people_have(bare, form, inside):
    for run in ("ci/out", "ci/out/earlier/1"):
        make_run(bare.folder / "files" / run, process(), log())
    root = bare.folder / ("files/ci/out" if inside == "." else "files")
    archive = shutil.make_archive(bare.folder / "artifact", form, root, inside)
    assert bare("report", archive, "--out", "out").result["finding"] == "clean"


def test_an_archive_of_several_runs_names_them(bare):
    for run in ("ci/a", "ci/b"):
        make_run(bare.folder / run, process(), log())
    subprocess.run(["tar", "czf", "both.tar.gz", "ci"], cwd=bare.folder, check=True)
    assert "several runs (ci/a, ci/b)" in bare("report", "both.tar.gz").stderr


def test_packing_never_holds_a_whole_log(tmp_path):
    make_run(tmp_path / "run", process(), log())
    line = "/home/someone/" + "x" * 4081 + "\n"
    with next(tmp_path.rglob("tool.log")).open("w") as file:
        file.writelines(line for _ in range(48 * 256))
    tracemalloc.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tarfile, "open", lambda path, _, real=tarfile.open: real(path, "w"))  # xz has its own 94 MiB
        pack(RunFolder(tmp_path / "run"), tmp_path / "run.tar")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with tarfile.open(tmp_path / "run.tar") as archive:
        packed = archive.extractfile(max(archive, key=lambda member: member.size)).read()
    assert (peak < 30 * MIB, packed.count(b"<home>/x"), b"someone" in packed) == (True, 48 * 256, False)
