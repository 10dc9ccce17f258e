import time
from typing import Annotated, cast, get_args

import typer

from veilface import api
from veilface.client import Client
from veilface.errors import Explained
from veilface_tools.cli import backups
from veilface_tools.cli.options import Engines, Json, connect, list_by_default
from veilface_tools.cli.output import progress, show, show_list, warn

app = typer.Typer(
    name="keys", help="Make, list and revoke API keys; rotate, destroy, restore and move encryption keys."
)

_COLUMNS = ["id", "kind", "engine", "state", "remaining", "destroyed_at"]
_STALLED_SECONDS = 300
_SCOPES_HELP = (
    f"Repeatable: {', '.join(get_args(api.Scope))}. "
    "manage is an admin within the key's engines; desk invites, renews, suspends and ends lock-outs."
)

EvenFileKeys = Annotated[bool, typer.Option("--even-file-keys", help="Also keys that `image seal` may have used.")]


@app.command()
def create(
    scope: Annotated[list[str], typer.Option(help=_SCOPES_HELP)],
    engine: Engines = None,
    door: Annotated[str | None, typer.Option(help="In place of --engine: the one door at which it can ask.")] = None,
    label: Annotated[str | None, typer.Option(help="What the key is for.")] = None,
    rate_limit: Annotated[int | None, typer.Option(help="Requests a minute. 0 is no limit.")] = None,
    as_json: Json = False,
) -> None:
    """Make a key, and print it this once."""
    key = connect().create_key(cast("list[api.Scope]", scope), engine or (), label, rate_limit=rate_limit, door=door)
    show(key, as_json, key.key)
    if not as_json:
        warn(f"This is key {key.id}. It cannot be shown again.")


@app.command("list")
def list_keys(as_json: Json = False) -> None:
    """List keys, without their secrets."""
    show_list(connect().keys(), as_json, ["id", "label", "scopes", "engines", "door", "revoked_at"])


@app.command()
def revoke(key_id: str, as_json: Json = False) -> None:
    """Refuse a key from its next request."""
    key = connect().revoke_key(key_id)
    show(key, as_json, f"Revoked key {key.id}")


@app.command("status")
def list_encryption_keys(as_json: Json = False) -> None:
    """List the encryption keys, and how far each rotation has come."""
    show_list(connect().encryption_keys(), as_json, _COLUMNS)


@app.command()
def rotate(
    engine: Engines = None,
    photos: Annotated[bool, typer.Option("--photos", help="The keys of kept photos.")] = False,
    records: Annotated[bool, typer.Option("--records", help="The key of names and attributes.")] = False,
    wrapping: Annotated[bool, typer.Option("--wrapping", help="The key in the HSM.")] = False,
    destroy_old: Annotated[bool, typer.Option("--destroy", help="Then destroy every retired key.")] = False,
    wait: Annotated[bool, typer.Option(help="Return only once all data is under the new keys.")] = True,
    as_json: Json = False,
) -> None:
    """Move data to new encryption keys, while serving: those named, or else all. Run it again to resume."""
    if destroy_old and not wait:
        raise Explained("--destroy has to wait for the rotation, so leave out --no-wait.")
    asked: dict[api.KeyKind, bool] = {"photos": photos, "records": records, "wrapping": wrapping}
    kinds = [kind for kind in asked if asked[kind]]
    client = connect(retries=60)
    if not (engine or kinds):
        engine, kinds = [e.id for e in client.engines() if not e.link], list(asked)
    for engine_id in engine or ():
        client.rotate("engine", engine_id)
    for kind in kinds:
        client.rotate(kind)
    if wait:
        _follow(client)
    if destroy_old:
        client.destroy_keys()
    _show(client, as_json)


@app.command()
def destroy(
    key_ids: Annotated[list[str] | None, typer.Argument(help="By default, every retired key.")] = None,
    even_file_keys: EvenFileKeys = False,
    as_json: Json = False,
) -> None:
    """Destroy retired encryption keys for good. Backups from before their rotation then need their own keys."""
    client = connect()
    if not client.destroy_keys(key_ids or None, even_file_keys=even_file_keys):
        warn("No key was destroyed. `veilface keys rotate` retires them.")
    _show(client, as_json)


@app.command()
def abandon(key_id: Annotated[str, typer.Argument(help="As the doctor names it.")], as_json: Json = False) -> None:
    """Give up an encryption key that no backup has, and drop for good what was under it."""
    key = connect().abandon_key(key_id)
    show(key, as_json, f"Abandoned the {key.kind} key {key.id}, and {key.lost:,} stored items with it.")


def _follow(client: Client) -> None:
    with progress() as bar:
        task, most, last, moved = bar.add_task("Rotating", total=None), 0, None, time.monotonic()
        while retiring := [key for key in client.encryption_keys() if key.state == "retiring"]:
            left = sum(key.remaining or 0 for key in retiring)
            if left != last or any(key.remaining is None for key in retiring):
                most, last, moved = max(most, left), left, time.monotonic()
            if time.monotonic() - moved > _STALLED_SECONDS:
                raise Explained(f"The rotation has stalled with {left:,} to go. Auth's log says why.")
            bar.update(task, total=most or None, completed=most - left)
            time.sleep(0.3)


def _show(client: Client, as_json: bool) -> None:
    keys = list(client.encryption_keys())
    show_list(keys, as_json, _COLUMNS)
    retired = [key for key in keys if key.state == "retired"]
    if any(key.may_seal_files for key in retired):
        warn("A retired photo key may also have sealed files. Seal those again, then use `destroy --even-file-keys`.")
    if not all(key.may_seal_files for key in retired):
        warn("Retired keys still open old backups. Take a new backup, then run `veilface keys destroy`.")


app.add_typer(backups.keys_app)
list_by_default(app, list_keys)
