from typing import Annotated

import typer

from veilface import api
from veilface.cli.options import Json, connect, list_by_default
from veilface.cli.output import show, show_list, warn

app = typer.Typer(help="Create and inspect engines.")


@app.command()
def create(
    engine: str,
    model: Annotated[str | None, typer.Option(help="An installed model, or any name for your own embeddings.")] = None,
    dimension: Annotated[int | None, typer.Option(help="Of your own embeddings.")] = None,
    threshold: Annotated[float | None, typer.Option(help="A fixed distance, in place of a rate.")] = None,
    false_match_rate: Annotated[float | None, typer.Option(help="Per attempt; 0.01 by default.")] = None,
    as_json: Json = False,
) -> None:
    """Create a gallery with its own key."""
    with connect() as client:
        made = client.create_engine(
            engine, model=model, dimension=dimension, threshold=threshold, false_match_rate=false_match_rate
        )
    _show(made, as_json)


@app.command("list")
def list_engines(as_json: Json = False) -> None:
    """List the engines that this key may use."""
    with connect() as client:
        show_list(client.engines(), as_json, ["id", "model", "dimension", "templates", "threshold", "pending_jobs"])


@app.command("show")
def show_engine(engine: str, as_json: Json = False) -> None:
    """Show an engine's size and threshold."""
    with connect() as client:
        _show(client.engine(engine), as_json)


def _show(engine: api.Engine, as_json: bool) -> None:
    facts = f"{engine.model}, {engine.templates:,} templates, threshold {engine.threshold}"
    show(engine, as_json, f"Engine {engine.id}: {facts}, {engine.pending_jobs} pending jobs")
    for warning in engine.warnings:
        warn(f"warning: {warning}")


list_by_default(app, list_engines)
