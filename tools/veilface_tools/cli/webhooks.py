from typing import Annotated

import typer

from veilface import api
from veilface.errors import Explained
from veilface_tools.cli.options import Json, connect
from veilface_tools.cli.output import say, show, show_list

app = typer.Typer(name="webhook", no_args_is_help=True, help="Have an engine send its decisions, opt-ins and erasures.")


@app.command("set")
def set_webhook(
    engine: str,
    url: str,
    new_secret: Annotated[bool, typer.Option("--new-secret", help="Replace the secret that signs them.")] = False,
    as_json: Json = False,
) -> None:
    """Send an engine's events to this address from now on. If one is waiting, it is tried again at once."""
    link = connect().set_webhook(engine, url, new_secret=new_secret)
    show(link, as_json, _describe(engine, link))
    if link.secret and not as_json:
        say(f"The secret that signs them, shown this once: {link.secret}")


@app.command("show")
def show_webhook(engine: str, as_json: Json = False) -> None:
    """Show where an engine's events go, and how many are waiting. `engines deliveries` lists each attempt."""
    link = _find(engine)
    show(link, as_json, _describe(engine, link))


@app.command()
def events(engine: str, as_json: Json = False) -> None:
    """List an engine's events of the last 30 days."""
    show_list(connect().events(engine), as_json, ["sequence", "created_at", "type", "person_id", "delivered"])


@app.command()
def remove(engine: str, as_json: Json = False) -> None:
    """Send no more events, and drop those that are waiting."""
    link = _find(engine)
    connect().remove_webhook(engine)
    show(link, as_json, f"Removed the webhook of engine {engine}, and {link.waiting:,} events that were waiting")


def _find(engine: str) -> api.Link:
    if (link := connect().engine(engine).webhook) is None:
        raise Explained(f"Engine {engine} has no webhook, or this key lacks the `manage` scope.")
    return link


def _describe(engine: str, link: api.Link) -> str:
    paused = ". It answered 410, so they are paused until you set it again" * link.paused
    return f"Engine {engine} sends its events to {link.url}, with {link.waiting:,} waiting{paused}"
