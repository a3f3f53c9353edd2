"""Commands that run or test a node."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.terminal import DEFAULT_CONFIG, ConfigFile, progress_bar, read_config, say
from dicom_node.service.roles import Role


def serve(
    config: ConfigFile = DEFAULT_CONFIG,
    role: Annotated[list[Role] | None, typer.Option(help="Run only this part. May be repeated.")] = None,
) -> None:
    """Receive studies, analyze them, deliver the results and serve the console."""
    settings = read_config(config)
    from dicom_node.service import supervisor

    wanted = role or [part for part in Role if part != Role.CONSOLE or settings.console]
    supervisor.serve(settings, [part for part in Role if part in wanted])


def check(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Test the config, the models, the disk and every destination."""
    from dicom_node.admin.check import run_checks
    from dicom_node.logs import silence_libraries

    silence_libraries()
    settings, all_well = read_config(config), True
    say(f"ok      config: {config}")
    for name, passed, found in run_checks(settings):
        say(f"{'ok' if passed else 'FAILED':8}{name}: {found}", "" if passed else "red")
        all_well &= passed
    raise typer.Exit(0 if all_well else 1)


def demo(
    files: Annotated[list[Path] | None, typer.Argument(help="Your own files, in place of a synthetic study.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a new folder for this run.")] = Path("demo-output"),
) -> None:
    """Push a study to a node with a PACS and an EHR on this machine, and show what they receive."""
    from dicom_node.cli.files import gather_inputs
    from dicom_node.demo.run import run_demo
    from reporting.identity import Patient

    inputs = gather_inputs(files, Patient()) if files else None
    with ExitStack() as bar:

        def stay() -> None:
            bar.close()
            input("Press Enter to stop the node. ")

        run_demo(inputs, out, say, bar.enter_context(progress_bar()), stay if sys.stdin.isatty() else None)
    raise typer.Exit(1 if inputs and inputs.unreadable else 0)
