from typing import Annotated, cast, get_args

import typer

from veilface import api
from veilface_tools.cli import backups, rotation
from veilface_tools.cli.options import Engines, Json, connect, list_by_default
from veilface_tools.cli.output import show, show_list, warn

app = typer.Typer(
    name="keys", help="Make, list and revoke API keys; rotate, destroy, restore and move encryption keys."
)


@app.command()
def create(
    scope: Annotated[list[str], typer.Option(help=f"Repeatable: {', '.join(get_args(api.Scope))}.")],
    engine: Engines = None,
    label: Annotated[str | None, typer.Option(help="What the key is for.")] = None,
    rate_limit: Annotated[int | None, typer.Option(help="Requests a minute. 0 is no limit.")] = None,
    as_json: Json = False,
) -> None:
    """Make a key, and print it this once."""
    key = connect().create_key(cast("list[api.Scope]", scope), engine or (), label, rate_limit=rate_limit)
    show(key, as_json, key.key)
    if not as_json:
        warn(f"This is key {key.id}. It cannot be shown again.")


@app.command("list")
def list_keys(as_json: Json = False) -> None:
    """List keys, without their secrets."""
    show_list(connect().keys(), as_json, ["id", "label", "scopes", "engines", "revoked_at"])


@app.command()
def revoke(key_id: str, as_json: Json = False) -> None:
    """Refuse a key from its next request."""
    key = connect().revoke_key(key_id)
    show(key, as_json, f"Revoked key {key.id}")


app.add_typer(rotation.app)
app.add_typer(backups.keys_app)
list_by_default(app, list_keys)
