"""The `vouchfuzz` command. Each subcommand imports what it needs, so that the quick ones stay quick."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from analyzers.errors import AuditError
from analyzers.features import Feature

AUDIT_OPTIONS = {
    "budget": ("TIME", "wall-clock fuzzing time, such as 90s or 1h30m"),
    "jobs": ("N", "fuzzing processes (default: every core)"),
    "seed": ("N", "the random seed"),
    "out": ("DIR", "the output folder (default: vouchfuzz-out beside the configuration)"),
    "without": ("FEATURE,...", f"parts of the method to switch off: {', '.join(Feature)}"),
    "executions": ("N", "stop after this many runs"),
    "fail_on": ("{any,new}", "exit with 1 for any reproducer, or only for a new one"),
}
EXIT_STATUSES = (
    "Exit status: 0 no finding has a reproducer, 1 at least one has, 2 wrong usage, configuration or report, "
    "3 the build or the run failed."
)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return int(arguments.command(arguments))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return _fail(AuditError("interrupted"))
    except Exception as error:
        from pipeline.errors import explained

        return _fail(explained(error))


def _fail(error: AuditError) -> int:
    from pipeline.render.text import printable

    print(printable(f"vouchfuzz: {error}"), file=sys.stderr)
    return error.exit_status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="vouchfuzz", description="Validates static-analysis findings, crash dumps and patches by directed fuzzing."
    )
    parser.add_argument("--version", action="store_const", dest="command", const=_version, help="print the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    parser.set_defaults(command=lambda _: parser.error("name a command"))

    def add(name: str, command: object, text: str, epilog: str | None = None) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=text, description=f"{text.capitalize()}.", epilog=epilog)
        subparser.set_defaults(command=command)
        return subparser

    audit = add("audit", _audit, "build, fuzz, and give each finding a verdict", EXIT_STATUSES)
    audit.add_argument("config", nargs="?", default="audit.yaml", type=Path, help="default: audit.yaml")
    for name, (metavar, text) in AUDIT_OPTIONS.items():
        audit.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    audit.add_argument(
        "--scheduler", metavar="URL", help="a luigid; workers with the same settings and folder share the audit"
    )
    findings = add("findings", _findings, "show what reports say, and build nothing")
    findings.add_argument("reports", nargs="+", type=Path, metavar="REPORT")
    findings.add_argument("--source", type=Path, metavar="DIR", help="show paths relative to this tree")
    findings.add_argument("--json", action="store_true", help="print JSON instead of a table")
    replay = add("replay", _replay, "run one reproducer on the sanitizer build")
    replay.add_argument("out", type=Path, metavar="DIR", help="an audit's output folder")
    replay.add_argument("id", metavar="ID", help="a finding's id, or another crash's")
    init = add("init", _init, "write an audit.yaml for a project")
    init.add_argument("folder", nargs="?", default=".", type=Path, help="default: the current folder")
    add("doctor", _doctor, "check that this machine can run audits")
    return parser


def _version(_: argparse.Namespace) -> int:
    from importlib.metadata import version

    print(f"vouchfuzz {version('vouchfuzz')}")
    return 0


def _audit(arguments: argparse.Namespace) -> int:
    from pipeline import config

    settings = config.load(arguments.config, **{name: getattr(arguments, name) for name in AUDIT_OPTIONS})
    with _importing():
        from pipeline.audit import audit
    return audit(settings, arguments.scheduler)


@contextmanager
def _importing() -> Iterator[None]:
    """Modules live to the end, so collecting among them only costs time, and copies their pages in every fork."""
    # numpy would start a thread for each core, for matrix products that we never ask for.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def _findings(arguments: argparse.Namespace) -> int:
    from analyzers.errors import InputError
    from pipeline.ingest import ingest
    from pipeline.render.findings import print_findings

    if arguments.source and not arguments.source.is_dir():
        raise InputError(f"--source: {arguments.source} is not a folder")
    print_findings(ingest(arguments.reports, Path.cwd(), arguments.source), arguments.source, arguments.json)
    return 0


def _replay(arguments: argparse.Namespace) -> int:
    from pipeline.replay import replay

    return replay(arguments.out, arguments.id)


def _init(arguments: argparse.Namespace) -> int:
    from pipeline.init import init
    from pipeline.render.text import printable

    print(printable(f"Wrote {init(arguments.folder)}. Read it, then run `vouchfuzz audit` on it."))
    return 0


def _doctor(_: argparse.Namespace) -> int:
    from pipeline.doctor import doctor

    return doctor()
