"""python -m studies.paper_page [RESULTS] [-o PAGE]"""

from pathlib import Path

import click

from globalfit.errors import InputError
from studies.paper_page import write_page


@click.command(context_settings={"show_default": True})
@click.argument("results", type=click.Path(path_type=Path), default="study-results")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="docs/robson-cornish.md",
    metavar="PAGE",
)
def main(results: Path, output: Path) -> None:
    """Write the page on Robson & Cornish from the studies' folders in RESULTS."""
    if output.suffix != ".md":
        raise click.UsageError(f"the name of the page must end in .md, unlike {output}")
    try:
        write_page(results, output)
    except InputError as error:
        raise click.UsageError(str(error)) from None
    click.echo(f"Wrote {output}")


if __name__ == "__main__":
    main()
