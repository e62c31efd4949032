"""python -m studies NAME [--quick] [-o DIR]"""

import ast
import time
from importlib import import_module
from pathlib import Path

import click

import studies


def available() -> dict[str, Path]:
    files = [file for folder in studies.__path__ for file in Path(folder).glob("[!_]*.py")]
    return {file.stem.replace("_", "-"): file for file in sorted(files)}


@click.command()
@click.argument("name", required=False)
@click.option("--list", "list_only", is_flag=True, help="Name the studies and stop.")
@click.option("--quick", is_flag=True, help="Fewer draws and larger errors, in about a minute.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Folder for the figures and results.json.  [default: study-results/NAME]",
)
def main(name: str | None, list_only: bool, quick: bool, output: Path | None) -> None:
    """Run the study NAME. A disagreement is a result: it is reported, and the exit status is 0."""
    files = available()
    if list_only:
        for study, file in files.items():
            description = ast.get_docstring(ast.parse(file.read_bytes())) or ""
            click.echo(f"{study:22}" + description.partition("\n")[0])
        return
    if name not in files:
        raise click.UsageError(f"NAME must be one of: {', '.join(files)}")

    from globalfit.run_folder import write_json

    output = output or Path("study-results", name)
    output.mkdir(parents=True, exist_ok=True)
    started = time.monotonic()
    checks = import_module(f"studies.{files[name].stem}").run(output, quick)
    results = {
        "study": name,
        "quick": quick,
        "wall_seconds": time.monotonic() - started,
        "checks": [check.record() for check in checks],
    }
    write_json(output / "results.json", results)
    for check in checks:
        bound = "" if check.relation == "equal" else f"{check.relation} "
        paper = ""
        if check.printed is not None:
            paper = f", printed {check.printed:.4g} (supported: {check.supports})"
        click.echo(
            f"{'agrees' if check.agrees else 'DISAGREES':10}{check.quantity}: measured "
            f"{check.measured:.4g} ± {check.error:.2g}, predicted {bound}{check.predicted:.4g}"
            + paper
        )
    click.echo(f"Results: {output / 'results.json'}")


if __name__ == "__main__":
    main()
