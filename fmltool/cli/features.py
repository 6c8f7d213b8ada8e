"""`fmltool features`"""

from pathlib import Path

import click

from fmltool.cli.options import refuse_to_overwrite


@click.command()
@click.argument("images", type=click.Path())
@click.option(
    "--fourier",
    type=click.IntRange(min=1),
    required=True,
    metavar="N",
    help="How many of the lowest spatial frequencies to measure.",
)
@click.option(
    "-o", "--out", type=click.Path(), required=True, metavar="TABLE", help="The table to write."
)
def features(images: str, fourier: int, out: str) -> None:
    """Turn a folder of images into a table to learn from.

    IMAGES has one subfolder for each class, with PGM, PNG or JPEG files of one size.
    The table has the columns `file`, N Fourier magnitudes, and `class`.

    \b
    Example:
      fmltool features faces/ --fourier 200 -o faces.csv
    """
    from fmltool import tables
    from fmltool.learning.images import fourier_table

    table = fourier_table(images, fourier)
    refuse_to_overwrite(out, [str(Path(images, file)) for file in table["file"]], "-o")
    tables.write(table, out)
    classes = table["class"].drop_nulls().n_unique()
    click.echo(f"Saved {out}: {table.height:,} images of {classes:,} classes", err=True)
