import io
from pathlib import Path
from typing import Annotated, Literal

import typer
from PIL import Image, ImageOps

from veilface.errors import Explained
from veilface.files import read_at_most, write_private
from veilface.sealing.envelope import MAX_ENVELOPE_BYTES
from veilface.sealing.schemes import Scheme
from veilface_tools import photo_files
from veilface_tools.cli.options import Force, Json, SchemeOption, Source, Target, check_target, connect
from veilface_tools.cli.output import end_if_json, say, table

app = typer.Typer(name="image", no_args_is_help=True, help="Seal, open and analyse images.")


@app.command()
def seal(source: Source, target: Target, scheme: SchemeOption = None, force: Force = False) -> None:
    """Encrypt an image under the server's key. Needs the `photos` scope."""
    check_target(target, force, source)
    envelope = connect().seal_image(photo_files.read(source), scheme)
    write_private(target, envelope, overwrite=force)
    say(f"Sealed {source} into {target}, {len(envelope):,} bytes.")


@app.command("open")
def open_image(source: Source, target: Target, force: Force = False) -> None:
    """Restore a sealed image: byte for byte, unless OUT's suffix names another format."""
    check_target(target, force, source)
    content = connect().open_image(read_at_most(source, MAX_ENVELOPE_BYTES, "a sealed image"))
    written = _in_format_of(target, content)
    write_private(target, written, overwrite=force)
    how = "byte for byte" if written is content else f"converted to {target.suffix} from another format"
    say(f"Opened {source} into {target}, {how}.")


@app.command()
def analyze(
    source: Source,
    target: Annotated[Path | None, typer.Argument(metavar="[OUT]", help="IN-analysis.png, here, by default.")] = None,
    scheme: Literal["lattice", "rlwe512", "newhope1024", "newhope2048"] = "lattice",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Draw an image beside its cipher image, and measure both. Uses a throw-away key, and no server."""
    from veilface_tools.analysis import figure, statistics

    target = target or Path(f"{source.stem}-analysis.png")
    check_target(target, force, source)
    analysis = statistics.analyse(statistics.read_pixels(source), Scheme[scheme.upper()])
    write_private(target, _in_format_of(target, figure.draw(analysis)), overwrite=force)
    end_if_json(analysis.report, as_json)
    columns = ["plain", "cipher", "paper", "ideal"]
    values, fields = analysis.report.model_dump(), statistics.Figures.model_fields
    rows = [[field.title, *(_number(values[c][name]) for c in columns)] for name, field in fields.items()]
    table(["", *columns], rows)
    height, width = analysis.plain.shape[:2]
    say(f"\nMeasured at {width} by {height}.")
    say("The cipher image is the low byte of one coefficient for each byte of the image.")
    say(f"The whole envelope, of 14-bit coefficients, has {analysis.report.envelope_entropy:.4f} bits a byte.")
    say("The paper's figures are for 512 by 512. Such statistics catch gross mistakes; they do not show security.")
    say(f"The figure is in {target}.")


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"


def _in_format_of(target: Path, content: bytes) -> bytes:
    wanted = Image.registered_extensions().get(target.suffix.lower())
    with Image.open(io.BytesIO(content)) as image:
        if wanted not in Image.SAVE or wanted == {"MPO": "JPEG"}.get(str(image.format), image.format):
            return content
        upright, output = ImageOps.exif_transpose(image), io.BytesIO()
    try:
        upright.save(output, wanted, quality=95)
    except (OSError, ValueError):
        raise Explained(f"This {image.format} image cannot be saved as {wanted}. Use its own suffix.") from None
    return output.getvalue()
