from typing import Annotated

import typer

from veilface import api
from veilface.client import options
from veilface.errors import Explained
from veilface_tools.cli.door_words import ACTION_HELP, RULE_HELP, read_action, read_rule, write_action, write_rule
from veilface_tools.cli.options import Engine, Json, connect, list_by_default
from veilface_tools.cli.output import say, show, show_list, warn

app = typer.Typer(name="doors", help="Make doors, give them rules and actions, and open them.")

Label = Annotated[str | None, typer.Option(help="What people call it.")]
Zone = Annotated[str | None, typer.Option(help="Of its rules' days and hours, such as Europe/London.")]
Rules = Annotated[list[str] | None, typer.Option("--rule", help=f"Repeatable: any one lets a person pass. {RULE_HELP}")]
Actions = Annotated[list[str] | None, typer.Option("--action", help=f"Repeatable. {ACTION_HELP}")]


@app.command()
def create(
    door: str,
    engine: Engine,
    label: Label = None,
    timezone: Zone = None,
    rules: Rules = None,
    actions: Actions = None,
    as_json: Json = False,
) -> None:
    """Make a door. With no --rule, it opens for all the engine's people at any time."""
    lists = options.DoorSettings(rules=[*map(read_rule, rules or ())], actions=[*map(read_action, actions or ())])
    _show(connect().create_door(door, engine, **lists | {"label": label, "timezone": timezone}), as_json)


@app.command("list")
def list_doors(as_json: Json = False) -> None:
    """List the doors that this key may see."""
    show_list(connect().doors(), as_json, ["id", "label", "engine", "timezone", "warnings"])


@app.command("show")
def show_door(door: str, as_json: Json = False) -> None:
    """Show a door's rules and actions, without their passwords."""
    _show(connect().door(door), as_json)


@app.command("set")
def change(
    door: str,
    label: Label = None,
    timezone: Zone = None,
    rules: Rules = None,
    actions: Actions = None,
    no_rules: Annotated[bool, typer.Option("--no-rules", help="Open for all its people at any time.")] = False,
    no_actions: Annotated[bool, typer.Option("--no-actions", help="Decide, but open nothing.")] = False,
    new_secret: Annotated[bool, typer.Option("--new-secret", help="For signing its HTTP requests.")] = False,
    as_json: Json = False,
) -> None:
    """Change a door. --rule replaces all its rules, and --action all its actions."""
    if (rules and no_rules) or (actions and no_actions):
        raise Explained("Give --rule or --no-rules, and --action or --no-actions, but not both of a pair.")
    changes = options.DoorChange(new_secret=True) if new_secret else options.DoorChange()
    if label is not None:
        changes["label"] = label or None
    if timezone is not None:
        changes["timezone"] = timezone or None
    if rules or no_rules:
        changes["rules"] = [*map(read_rule, rules or ())]
    if actions or no_actions:
        changes["actions"] = [*map(read_action, actions or ())]
    if not changes:
        raise Explained("Give something to change. --help lists it.")
    _show(connect().change_door(door, **changes), as_json)


@app.command("open")
def open_door(door: str, as_json: Json = False) -> None:
    """Open a door with no face, to try it or to let a visitor in. Exits with 1 if an order fails."""
    opening = connect().open_door(door)
    show(opening, as_json, f"Opened door {door}" if opening.opened else f"An order to open door {door} failed")
    for error in opening.errors:
        warn(error)
    if not opening.opened:
        raise typer.Exit(1)


@app.command()
def delete(door: str, as_json: Json = False) -> None:
    """Delete a door, and revoke its keys and cameras."""
    client = connect()
    found = client.door(door)
    client.delete_door(door)
    show(found, as_json, f"Deleted door {door}, and revoked its keys and cameras")


def _show(door: api.Door, as_json: bool) -> None:
    lines = [f"Door {door.id} of engine {door.engine}" + (f": {door.label}" if door.label else "")]
    lines += [f"  time zone: {door.timezone}"] if door.timezone else []
    lines += [f"  rule: {write_rule(rule)}" for rule in door.rules] or ["  no rule: all its people, at any time"]
    lines += [f"  action {number}: {write_action(action)}" for number, action in enumerate(door.actions or (), 1)]
    show(door, as_json, *lines)
    if door.secret and not as_json:
        say(f"The secret that signs its HTTP requests, shown this once: {door.secret}")
    for warning in door.warnings:
        warn(f"warning: {warning}")


list_by_default(app, list_doors)
