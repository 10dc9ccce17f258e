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
    clusters: Annotated[int | None, typer.Option(help="By default it follows the size. 0 turns them off.")] = None,
    probe_clusters: Annotated[int | None, typer.Option(help="Search only this many, not exactly.")] = None,
    as_json: Json = False,
) -> None:
    """Create a gallery with its own key."""
    with connect() as client:
        made = client.create_engine(
            engine,
            model=model,
            dimension=dimension,
            threshold=threshold,
            false_match_rate=false_match_rate,
            clusters=clusters,
            probe_clusters=probe_clusters,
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


@app.command()
def prune(
    engine: str,
    probe_clusters: Annotated[int, typer.Argument(min=0, help="0 makes it exact again.")],
    as_json: Json = False,
) -> None:
    """Search only the clusters nearest to each probe. Faster, but it can miss."""
    with connect() as client:
        _show(client.set_probe_clusters(engine, probe_clusters or None), as_json)


@app.command()
def recluster(
    engine: str,
    wait: Annotated[bool, typer.Option("--wait", help="Return only once the engine has no job left.")] = False,
    as_json: Json = False,
) -> None:
    """Cluster the gallery again, while it goes on serving."""
    with connect() as client:
        state = client.recluster(engine)
        _show(client.wait_until_compacted(engine, timeout=86_400) if wait else state, as_json)


def _show(engine: api.Engine, as_json: bool) -> None:
    facts = (
        f"{engine.model}, {engine.templates:,} templates, {engine.cluster_count} clusters, threshold {engine.threshold}"
    )
    show(engine, as_json, f"Engine {engine.id}: {facts}, {engine.pending_jobs} pending jobs")
    for warning in engine.warnings:
        warn(f"warning: {warning}")


list_by_default(app, list_engines)
