"""What the parser would let through: a second value for an option that takes one, and an argument's raw controls."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from veilface_tools.cli.output import printable


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            self._require_once(ctx, args)
            return super().parse_args(ctx, args)
        except typer.TyperException as error:  # It may quote an argument, which a shell took from a folder's name.
            error.message = printable(error.message)
            raise

    def _require_once(self, ctx: Any, args: list[str]) -> None:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                raise typer.BadParameter(f"it takes one value, and was given {count}.", ctx, option)


def refuse_repeats(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = _Command
    for group in app.registered_groups:
        if group.typer_instance:
            refuse_repeats(group.typer_instance)
