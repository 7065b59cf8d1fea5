"""Refuses an option that is given twice, where the parser would keep the last value and drop the others."""

from collections import Counter
from typing import Any

from typer.core import TyperGroup


class RefusingRepeats(TyperGroup):
    """As the class of the outermost group, it covers every command below it."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        _check(command, name, rest, ctx)
        return name, command, rest


def _check(command: Any, name: str | None, arguments: list[str], parent: Any) -> None:
    context = command.context_class(command, parent, name, resilient_parsing=True)  # other faults are reported later
    _, rest, given = command.make_parser(context).parse_args(list(arguments))
    for option, count in Counter(given).items():
        harmless = option.multiple or (getattr(option, "is_flag", False) and not option.secondary_opts)
        if count > 1 and not harmless:
            names = " / ".join(option.opts + option.secondary_opts)
            context.fail(f"{names} was given {count} times, and it takes one value.")
    if isinstance(command, TyperGroup) and rest:
        inner = command.get_command(context, rest[0])
        if inner:
            _check(inner, rest[0], rest[1:], context)
