"""The maml-run command. Heavy libraries are imported only once the input is known to be good."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from maml_cli.cli.entry import DONE, FAILED, Parser, enter, interrupted, warn

if TYPE_CHECKING:
    from maml_cli.config.composition import Command
    from maml_cli.request import Request
    from maml_cli.runner.execute import Outcome


def main() -> None:
    enter(_run)


def _parser() -> Parser:
    parser = Parser("maml-run", add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-r", "--run", action="store_true")
    parser.add_argument("-cd", "--config-dir", "-cp", "--config-path", type=Path)
    parser.add_argument("-cn", "--config-name", default="config")
    # Hydra answers these itself.
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"])
    parser.add_argument("-p", "--package")
    parser.add_argument("-i", "--info", nargs="?", const="all")
    parser.add_argument("-sc", "--shell-completion", action="store_true")
    parser.add_argument("--resolve", action="store_true")
    parser.add_argument("--hydra-help", action="store_true")
    return parser


def _run(arguments: list[str]) -> int:
    flags = _parser().parse_intermixed_args(arguments)
    if flags.help:
        from maml_cli.cli.help import help_text

        print(help_text())
        return DONE

    from maml_cli.config.composition import Command, make_request

    command = Command(flags.overrides, arguments, flags.multirun, flags.config_dir, flags.config_name)
    valued = {"--cfg": flags.cfg, "--package": flags.package, "--info": flags.info}
    switches = {"--shell-completion": flags.shell_completion, "--hydra-help": flags.hydra_help}
    if flags.cfg or flags.info or any(switches.values()):
        asked = [f"{flag}={value}" for flag, value in valued.items() if value]
        asked += [flag for flag, on in (switches | {"--resolve": flags.resolve}).items() if on]
        if not any(switches.values()):
            make_request(command)
        _ask_hydra(command, asked)
        return DONE

    from maml_cli.runner.driver import drive

    request = make_request(command)
    outcome = drive(request, say=lambda text: print(text, flush=True), progress=True)
    return _conclude(request, outcome) if outcome else DONE


def _ask_hydra(command: "Command", flags: list[str]) -> None:
    import hydra

    from maml_cli.config.configs import HYDRA_VERSION, register_root
    from maml_cli.config.defaults import BUILT_IN

    sys.argv[1:] = [*flags, *command.overrides]
    root = str((command.config_dir or BUILT_IN).absolute())
    name = command.config_name
    if command.config_dir:
        name = register_root(name, command.overrides, command.config_dir)
    hydra.main(root, name, HYDRA_VERSION)(lambda _: None)()


def _own_name() -> list[str]:
    """Return the words that start this program from the user's shell."""
    if Path(sys.argv[0]).name == "__main__.py":
        return [sys.executable, "-m", "maml_cli"]
    return ["maml-run" if shutil.which("maml-run") == sys.argv[0] else sys.argv[0]]


def _conclude(request: "Request", outcome: "Outcome") -> int:
    from maml_cli.config.overrides import FOLDER_KEYS, key_of
    from maml_cli.figures.choice import FigureChoice
    from maml_cli.report.findings import describe
    from maml_cli.report.presentation import Report

    if outcome.tables.records:
        print((outcome.report or Report(outcome.tables, FigureChoice())).terminal())
    if request.finding and outcome.finished:
        print(f"\n{describe(request.finding, outcome.tables)}\n")
    print(f"Results: {outcome.folder}", flush=True)
    for problem in outcome.problems:
        warn(problem)
    if not (outcome.finished and outcome.saved):
        kept = [word for word in request.arguments if key_of(word) not in ("resume", *FOLDER_KEYS)]
        state = "Interrupted" if outcome.signal else "Stopped"
        warn(f"{state} with {len(outcome.tables.records)} cell(s) finished. To resume:")
        warn("  " + shlex.join([*_own_name(), *kept, f"resume={outcome.resume}"]))
        return interrupted(outcome.signal) if outcome.signal else FAILED
    return FAILED if outcome.problems else DONE
