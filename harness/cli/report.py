import argparse
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from harness import assets
from harness.cli import options
from harness.cli.messages import tell
from harness.cli.publish import fresh_folder, publish
from harness.model.errors import Exit, InputError
from harness.store.archive import opened, pack
from harness.store.merge import copy_records, merge_manifests
from harness.store.runs import RunFolder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="*", type=Path, metavar="RUN", help="run folders, or archives from --pack")
    parser.add_argument("--recorded", action="store_true", help="use the recording that ships with leakcov")
    options.add_out(parser, "report")
    parser.add_argument("--matrix", type=Path, metavar="F", help="also write the whole matrix as Markdown")
    parser.add_argument(
        "--pack", type=Path, metavar="F", help="also write the records, without private names, as a .tar.xz recording"
    )
    options.add_baseline(parser)
    options.add_gate(parser)


def run(arguments: argparse.Namespace) -> Exit:
    if bool(arguments.runs) == arguments.recorded:
        raise InputError("name one or more run folders, or pass --recorded")
    with ExitStack() as stack:
        paths = dict.fromkeys(path.resolve() for path in arguments.runs or [assets.RECORDING])
        sources = [stack.enter_context(opened(path)) for path in paths]
        for source in sources:
            source.await_writers()
        out = RunFolder(arguments.out.resolve())
        if out in sources:
            stack.enter_context(out.locked())
            sources.sort(key=lambda source: source != out)
        else:
            out = stack.enter_context(fresh_folder(arguments.out))
        manifest = merge_manifests([each for source in sources for each in source.read_manifests()])
        manifest = replace(manifest, policy=options.policy(arguments, manifest.policy))
        out.remove_reports()
        for source in sources:
            if source != out:
                copy_records(source, out)
        out.write_manifest(manifest)
        status = publish(out, manifest, arguments)
        if arguments.pack:
            pack(out, arguments.pack)
            tell(f"wrote the recording {arguments.pack}")
        return status
