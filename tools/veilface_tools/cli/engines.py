import json
import sys
from pathlib import Path
from typing import Annotated, cast

import typer

from veilface import api
from veilface.client import options
from veilface.errors import Explained
from veilface.files import read_secret
from veilface_tools.cli.options import Json, connect, list_by_default
from veilface_tools.cli.output import progress, say, show, show_list, show_receipt, warn

app = typer.Typer(name="engines", help="Create, inspect and delete engines.")

_FIELDS = ("false_match_rate", "recalibrate", *api.Policy.model_fields)
_POLICY_HELP = f"The fields are {', '.join(_FIELDS)}. An empty value clears one."


@app.command()
def create(
    engine: str,
    model: Annotated[str | None, typer.Option(help="An installed model, or any name for your own embeddings.")] = None,
    dimension: Annotated[int | None, typer.Option(help="Of your own embeddings.")] = None,
    threshold: Annotated[float | None, typer.Option(help="A fixed distance, in place of a rate.")] = None,
    false_match_rate: Annotated[float | None, typer.Option(help="Per attempt; 0.001 by default.")] = None,
    clusters: Annotated[int | None, typer.Option(help="By default it follows the size. 0 turns them off.")] = None,
    probe_clusters: Annotated[int | None, typer.Option(help="Search only this many, not exactly.")] = None,
    liveness: Annotated[
        api.Liveness | None,
        typer.Option(help="How a person is told from a picture; passive by default. off is for files."),
    ] = None,
    webhook: Annotated[str | None, typer.Option(help="Makes a linked engine, whose vendor is told here.")] = None,
    vendor_key: Annotated[Path | None, typer.Option(help="A file with the vendor's public key.")] = None,
    policy: Annotated[list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help=_POLICY_HELP)] = None,
    as_json: Json = False,
) -> None:
    """Create a gallery with its own key, or link a vendor's."""
    if (webhook is None) != (vendor_key is None):
        raise Explained("A linked engine takes both --webhook and --vendor-key.")
    link = None
    if webhook and vendor_key:
        link = api.LinkRequest.model_construct(url=webhook, public_key=read_secret(vendor_key))
    settings = _policy(
        policy or [], false_match_rate=false_match_rate, probe_clusters=probe_clusters, liveness=liveness
    )
    made = connect().create_engine(
        engine, model=model, dimension=dimension, threshold=threshold, clusters=clusters, link=link, **settings
    )
    _show(made, as_json)
    if made.link and not as_json:
        say(f"The vendor's webhook secret, shown this once: {made.link.secret}")


@app.command("set")
def set_policy(
    engine: str,
    policy: Annotated[list[str], typer.Argument(metavar="FIELD=VALUE...", help=_POLICY_HELP)],
    as_json: Json = False,
) -> None:
    """Change an engine's false match rate, liveness, notice, retention or limits."""
    _show(connect().change_engine(engine, **_policy(policy)), as_json)


@app.command()
def move(
    engine: str,
    model: Annotated[str | None, typer.Argument(help="An installed model.")] = None,
    threshold: float | None = None,
    false_match_rate: float | None = None,
    drop_unmovable: Annotated[bool, typer.Option("--drop-unmovable", help="Even if some have no kept photo.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Give up a move that is under way.")] = False,
    as_json: Json = False,
) -> None:
    """Move an engine to another model, from the kept photos, while it serves. Run it again to resume."""
    if cancel == (model is not None):
        raise Explained("Give either a model or --cancel.")
    settings = options.Move(threshold=threshold, false_match_rate=false_match_rate, drop_unmovable=drop_unmovable)
    client = connect(retries=30)
    with progress() as bar:
        if model is None:
            client.cancel_move(engine)
        else:
            task = bar.add_task("Embedding", total=client.engine(engine).templates)
            for step in client.move_engine(engine, model, **settings):
                bar.update(task, completed=step.templates)
    _show(client.engine(engine), as_json)


@app.command()
def delete(
    engine: str,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Return only once its gallery is purged.")] = False,
    as_json: Json = False,
) -> None:
    """Erase an engine's gallery and consents, with its doors and cameras. Its id can never be used again."""
    client = connect()
    if not yes:
        if not sys.stdin.isatty():
            raise Explained("No restore brings a deleted engine back. To go ahead, give --yes.")
        warn(f"This withdraws {client.engine(engine).people:,} people from {engine}, and no restore brings it back.")
        if typer.prompt("To go ahead, type the engine's id", default="", show_default=False, err=True) != engine:
            raise Explained("Nothing was deleted.")
    receipt = client.delete_engine(engine)
    show_receipt(client.wait_until_purged(receipt.id, 3600) if wait else receipt, as_json, f"Deleted {engine}")


@app.command()
def deliveries(engine: str, as_json: Json = False) -> None:
    """List the attempts to deliver a linked engine's webhooks."""
    show_list(connect().deliveries(engine), as_json, ["sequence", "at", "status", "error", "milliseconds"])


@app.command()
def replay(engine: str, from_sequence: Annotated[int, typer.Argument()] = 1, as_json: Json = False) -> None:
    """Send a linked engine's webhooks again, in order, from this event on."""
    link = connect().replay(engine, from_sequence)
    show(link, as_json, f"{link.waiting:,} events will be sent.")


@app.command("list")
def list_engines(as_json: Json = False) -> None:
    """List the engines that this key may use."""
    columns = ["id", "model", "dimension", "templates", "threshold", "pending_jobs", "liveness"]
    show_list(connect().engines(), as_json, columns)


@app.command("show")
def show_engine(engine: str, as_json: Json = False) -> None:
    """Show an engine's size, threshold and liveness."""
    _show(connect().engine(engine), as_json)


@app.command()
def unlock(engine: str) -> None:
    """Let the keys that failed too many of an engine's challenges ask again at once."""
    connect().end_challenge_lockouts(engine)
    say(f"No key is locked out of {engine}'s challenges now.")


@app.command()
def prune(
    engine: str,
    probe_clusters: Annotated[int, typer.Argument(min=0, help="0 makes it exact again.")],
    as_json: Json = False,
) -> None:
    """Search only the clusters nearest to each probe. Faster, but it can miss."""
    _show(connect().change_engine(engine, probe_clusters=probe_clusters or None), as_json)


@app.command()
def recluster(
    engine: str,
    wait: Annotated[bool, typer.Option("--wait", help="Return only once the engine has no job left.")] = False,
    as_json: Json = False,
) -> None:
    """Cluster the gallery again, while it goes on serving."""
    client = connect()
    state = client.recluster(engine)
    _show(client.wait_until_compacted(engine, timeout=86_400) if wait else state, as_json)


def _policy(pairs: list[str], **fields: object) -> options.EngineSettings:
    """The server checks the values."""
    for name, equals, text in (pair.partition("=") for pair in pairs):
        if not equals or name not in _FIELDS:
            raise Explained(f"Give FIELD=VALUE. {_POLICY_HELP}")
        if name == "release":
            fields[name] = [item.strip() for item in text.split(",") if item.strip()]
        elif name in ("purpose", "notice", "notice_version", "liveness") or not text:
            fields[name] = text or None
        else:
            try:
                fields[name] = json.loads(text.lower())
            except ValueError:
                raise Explained(f"{name} takes a number, or true or false.") from None
    return cast("options.EngineSettings", fields)


def _show(engine: api.Engine, as_json: bool) -> None:
    facts = f"{engine.model}, {engine.templates:,} templates, {engine.cluster_count} clusters"
    facts += f", threshold {engine.threshold}"
    facts += f" for a false match rate of {engine.false_match_rate:g}" if engine.false_match_rate else ""
    facts += f", {engine.pending_jobs} pending jobs, liveness {engine.liveness}"
    facts += f" at {engine.liveness_threshold:g}" if engine.liveness != "off" else ""
    if link := engine.link:
        facts = f"linked, {engine.people:,} people, {link.waiting:,} webhooks waiting{', paused' * link.paused}"
    show(engine, as_json, f"Engine {engine.id}: {facts}")
    for warning in engine.warnings:
        warn(f"warning: {warning}")


list_by_default(app, list_engines)
