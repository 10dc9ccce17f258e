from pathlib import Path
from typing import Annotated

import typer

from veilface_tools.cli.options import Json, ModelDir, Photos
from veilface_tools.cli.output import end_if_json, say, table, warn

app = typer.Typer(name="bench", no_args_is_help=True, help="Benchmarks, each beside its baseline in one run.")

Repeats = Annotated[int, typer.Option(min=1, help="Timings for each median.")]


@app.command()
def search(
    templates: Annotated[
        list[int] | None, typer.Option(min=1, help="A gallery size. Repeatable; 500 and 10,000 by default.")
    ] = None,
    probes: Annotated[int, typer.Option(min=1, help="Timed searches for each gallery.")] = 100,
    photos: Photos = None,
    model_dir: ModelDir = None,
    model: Annotated[str | None, typer.Option(help="By default, the one that a new engine gets.")] = None,
    database: Annotated[
        str | None, typer.Option(help="A PostgreSQL server's URL. A new database is made there, and dropped.")
    ] = None,
    ray: Annotated[str | None, typer.Option(help="A Ray cluster's address, with --database.")] = None,
    as_json: Json = False,
) -> None:
    """Time searches through the real services, beside the paper's method and one read of the gallery."""
    from veilface_tools.bench.search import Setting, measure

    report = measure(templates or [500, 10_000], Setting(probes, photos, model_dir, model, database, ray), warn)
    end_if_json(report, as_json)
    paper = report.paper
    say(report.hardware, f"{report.database}, {report.matchers} with {report.backend}, liveness {report.liveness}.")
    say(f"The paper's method: {paper.seconds:.2f} s for {paper.templates} templates, scaled below.\n")
    rows = []
    for run in report.runs:
        searched = run.probe, f"{run.templates:,}", run.probe_clusters or "all"
        ours = f"{run.p50_seconds * 1000:.0f} ms", f"{run.p95_seconds * 1000:.0f} ms"
        theirs = f"{run.paper_seconds:,.1f} s", f"{run.speedup:,.0f}"
        rows.append([*searched, *ours, *theirs, f"{run.matched} of {run.probes}"])
    table(["probe", "templates", "clusters", "p50", "p95", "paper's method", "times faster", "matched"], rows)
    for run in report.runs:
        stages = ", ".join(f"{name} {ms:.1f}" for name, ms in run.stage_milliseconds.items())
        say(f"\n{run.probe}, {run.templates:,}, {run.probe_clusters or 'all'} clusters. Median ms: {stages}")
    for gallery in report.galleries:
        memory = f", {gallery.auth_bytes / gallery.templates:,.0f} in auth" if gallery.auth_bytes else ""
        say(
            f"\n{gallery.templates:,} {gallery.model} templates, {gallery.from_photos} from photos and the rest "
            f"synthetic. To read them once takes {gallery.read_seconds * 1000:.1f} ms. Imported in "
            f"{gallery.import_seconds:.0f} s; {gallery.clusters} clusters {gallery.cluster_seconds:.0f} s later. "
            f"Bytes for each: {gallery.disk_bytes / gallery.templates:,.0f} on disk{memory}."
        )


@app.command()
def liveness(
    templates: Annotated[int, typer.Option(min=1, help="The gallery's size.")] = 500,
    repeats: Repeats = 100,
    photos: Photos = None,
    model_dir: ModelDir = None,
    as_json: Json = False,
) -> None:
    """Time a FaceNet identify with the passive liveness check, in turns with one without it."""
    from veilface_tools.bench.liveness import measure

    report = measure(templates, repeats, photos, model_dir, warn)
    end_if_json(report, as_json)
    say(f"{report.hardware}\n")
    rows = []
    for run in report.runs:
        round_trip = f"{run.p50_seconds * 1000:.0f} ms", f"{run.p95_seconds * 1000:.0f} ms"
        rows.append([run.liveness, *round_trip, f"{run.stage_milliseconds.get('liveness', 0):.1f} ms"])
    table(["liveness", "p50", "p95", "the check itself"], rows)
    say(
        f"\nThe check adds {report.share_added:.1%} among {report.templates:,}, over {report.rounds:,} rounds of "
        f"{report.photos:,} photos. {report.photos_refused:,} more were refused, and were not timed."
    )


@app.command()
def names(
    people: Annotated[int, typer.Option(min=1, help="How many to search among.")] = 100_000,
    repeats: Repeats = 10,
    model_dir: ModelDir = None,
    as_json: Json = False,
) -> None:
    """Time finding a person by name, beside listing everyone and beside names that are not encrypted."""
    from veilface_tools.bench.names import measure

    report = measure(people, repeats, model_dir, warn)
    end_if_json(report, as_json)
    say(report.hardware, f"Milliseconds, among {report.people:,} people.\n")
    rows = []
    for run in report.runs:
        times = run.p50_seconds, run.slowest_seconds, run.auth_cpu_seconds
        rows.append([run.caller, run.search, run.found, *(seconds and f"{seconds * 1000:.0f}" for seconds in times)])
    table(["caller", "search", "found", "p50", "slowest", "auth's CPU"], rows)
    say(
        f"\nListing everyone takes {report.listing_seconds * 1000:,.0f}. "
        f"A miss among unencrypted names, in SQLite alone, takes {report.unencrypted_seconds * 1000:.0f}."
    )


@app.command()
def sync(
    people: Annotated[int, typer.Option(min=1, max=50_000, help="The list's length.")] = 5000,
    sample: Annotated[int, typer.Option(min=1, help="Rows for the baseline, whose time is scaled up.")] = 200,
    model_dir: ModelDir = None,
    as_json: Json = False,
) -> None:
    """Time a staff list's joiners, changes and leavers, beside a request for each change to each row."""
    from veilface_tools.bench.sync import measure

    report = measure(people, sample, model_dir, warn)
    end_if_json(report, as_json)
    say(report.hardware, f"A CSV of {report.people:,} rows. The baseline is scaled up from {report.sample:,}.\n")
    rows = []
    for run in report.runs:
        seconds = (f"{each:.1f} s" for each in (run.seconds, run.second_run_seconds, run.baseline_seconds))
        rows.append([run.case, *seconds, run.second_run_audit_entries])
    table(["every row is", "sync", "a second run", "baseline", "entries that the second run audits"], rows)


@app.command()
def crypto(repeats: Repeats = 30, as_json: Json = False) -> None:
    """Time image encryption on each back end, beside the portable one and the paper's figures."""
    from veilface_tools.bench.crypto import measure

    report = measure(repeats, warn)
    end_if_json(report, as_json)
    say(report.hardware, f"GPU: {report.gpu}")
    say("Milliseconds for a 190 by 190 colour face. Encrypt and decrypt are raw; seal and open add the check.\n")
    rows = [
        [
            f"{run.set}, k={run.k}",
            f"{run.backend}, " + (f"{run.threads} thr." if run.threads else f"{run.faces} at once"),
            *(ms and f"{ms:.3f}" for ms in (run.encrypt_ms, run.decrypt_ms, run.seal_ms, run.open_ms)),
            f"{run.times_portable:.2f}",
        ]
        for run in report.runs
    ]
    rows += [[f"paper{p.n}, published", p.hardware, f"{p.encrypt_ms:g}", f"{p.decrypt_ms:g}"] for p in report.paper]
    rows += [["hybrid", "1 thr.", None, None, f"{report.hybrid_seal_ms:.3f}", f"{report.hybrid_open_ms:.3f}"]]
    table(["set", "back end", "encrypt", "decrypt", "seal", "open", "times portable"], rows)


@app.command("photos")
def photo_costs(
    repeats: Repeats = 30,
    requests: Annotated[int, typer.Option(min=0, help="Mixed requests over which to watch edge's memory.")] = 2000,
    model_dir: ModelDir = None,
    as_json: Json = False,
) -> None:
    """Time large photos beside a small one, and hostile bodies, and watch edge's memory."""
    from veilface_tools.bench.photos import measure

    report = measure(repeats, requests, model_dir, warn)
    end_if_json(report, as_json)
    say(report.hardware, "The engine's liveness is off.\n")
    rows = []
    for size in report.sizes:
        round_trip = f"{size.p50_seconds * 1000:.0f}", f"{size.times_smallest:.1f}"
        stages = (f"{size.stage_milliseconds[stage]:.0f}" for stage in ("decode", "detect"))
        rows.append([size.photo, f"{size.file_bytes >> 10:,}", *round_trip, *stages])
    table(["JPEG", "KB", "round trip ms", "times the smallest", "decode ms", "detect ms"], rows)
    say()
    table(["body", "status", "ms"], ([r.body, r.status, f"{r.seconds * 1000:.0f}"] for r in report.refusals))
    memory = " ".join(str(count >> 20) for count in report.edge_bytes if count)
    say(f"\nEdge's MB after each tenth of {report.requests:,} mixed requests: {memory}")


@app.command()
def models(repeats: Repeats = 100, model_dir: ModelDir = None, as_json: Json = False) -> None:
    """Time each installed model from a 640 by 480 JPEG to an embedding, beside FaceNet."""
    from veilface_tools.bench.models import measure

    report = measure(repeats, model_dir)
    end_if_json(report, as_json)
    say(f"{report.hardware}\n")
    rows = []
    for run in report.runs:
        times = (f"{ms:.1f}" for ms in (run.milliseconds, *run.stage_milliseconds.values()))
        rows.append([run.model, *times, run.of_facenet and f"{run.of_facenet:.2f}"])
    table(["model", "ms", *report.runs[0].stage_milliseconds, "of FaceNet's"], rows)


@app.command()
def camera(
    frames: Annotated[int, typer.Option(min=1, help="In each of three rounds.")] = 500,
    video: Annotated[Path | None, typer.Option(help="Take the frames from this, not from two portraits.")] = None,
    as_json: Json = False,
) -> None:
    """Time the camera protocol at 640 by 480, beside bare TCP and the paper's figure."""
    from veilface_tools.bench.camera import measure

    report = measure(frames, video)
    end_if_json(report, as_json)
    say(f"{report.hardware}\n")
    rates = {
        "Veilface's protocol": report.frames_per_second,
        "bare TCP": report.unencrypted_frames_per_second,
        "the paper's two FPGA boards, published": report.paper_frames_per_second,
    }
    table(["", "frames a second"], ([name, f"{rate:.0f}"] for name, rate in rates.items()))
    stages = ", ".join(f"{name} {ms:.2f}" for name, ms in report.stage_milliseconds.items())
    say(f"\nMilliseconds for a JPEG of {report.jpeg_bytes >> 10} KB: {stages}.")
    ours, theirs = report.ascon_megabytes_per_second, report.chacha20_megabytes_per_second
    say(f"MB a second on one core: Ascon-AEAD128 {ours:.0f}; OpenSSL's ChaCha20-Poly1305 {theirs:.0f}.")
