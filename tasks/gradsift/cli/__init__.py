"""The commands. Each builds a config and calls the library; heavy imports wait until then."""

import gc
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Group, Parameter

from gradsift.cli import comparing, published, reviewing, stages, whole
from gradsift.console import exit_code_of, log_to_stderr
from gradsift.errors import InputError

app = App(
    name="gradsift",
    help="Find backdoor-poisoned rows in LLM fine-tuning data and remove them before training.",
    help_epilogue="Exit codes: 0 done, 1 internal failure, 2 bad input or config, 3 blocked by a gate.",
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
)
_GROUPS: dict[str, Sequence[Callable[..., None]]] = {
    "Whole runs": (*whole.COMMANDS, comparing.compare),
    "Review": reviewing.COMMANDS,
    "Stored runs and published versions": published.COMMANDS,
    "Single stages, as a scheduler runs them": stages.COMMANDS,
}
for _rank, (_title, _commands) in enumerate(_GROUPS.items()):
    _group = Group(_title, sort_key=_rank)
    for _position, _command in enumerate(_commands):
        app.command(_command, group=_group, sort_key=_position)


def main(arguments: Sequence[str] | None = None) -> int:
    log_to_stderr()
    gc.set_threshold(100_000)  # importing torch and reading rows make millions of objects, and next to no cycles

    def command() -> None:
        try:
            app(arguments, exit_on_error=False, print_error=False, result_action="return_none")
        except CycloptsError as error:
            raise InputError(str(error)) from None

    return exit_code_of(command)
