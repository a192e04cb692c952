"""`unmask schema`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from unmask.schemas.errors import UsageError
from unmask.terminal import printable, say

if TYPE_CHECKING:
    from unmask.schemas.plan import Plan


@click.command("schema")
@click.argument("schema", required=False)
@click.option(
    "-s", "--schema", "option", metavar="SCHEMA", help="The schema, given as to the other commands."
)
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON Schema.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write it as JSON Schema to a new .json or .yaml file.",
)
def schema_command(schema: str | None, option: str | None, as_json: bool, output: Path | None) -> None:
    """Check SCHEMA, and print its columns and types with advice on fields that will work badly.

    SCHEMA is a JSON Schema file, models.py:Class, or the one-line form.

    \b
    unmask schema invoice.json
    unmask schema "customer, total: decimal, urgency: 1..3" -o ticket.json
    """
    from unmask.schema_display import print_columns
    from unmask.schemas.advice import review
    from unmask.schemas.loading import load_plan

    given = [text for text in (schema, option) if text is not None]
    if len(given) != 1:
        raise click.UsageError('give one schema, such as invoice.json or "name, total: number"')
    plan = load_plan(given[0])
    if output:
        _write(plan, output)
    if as_json:
        click.echo(
            printable(_as_json(plan))
            if sys.stdout.isatty()
            else _as_json(plan).encode(errors="backslashreplace"),
            nl=False,
        )
    else:
        print_columns(plan)
    for advice in (*plan.warnings, *review(plan.root)):
        say(f"Advice: {advice}")
    if output:
        say(f"Wrote {output}")


def _as_json(plan: Plan) -> str:
    return json.dumps(dict(plan.json_schema), indent=2, ensure_ascii=False, default=str) + "\n"


def _write(plan: Plan, path: Path) -> None:
    text = _as_json(plan)
    if path.suffix.lower() in (".yaml", ".yml"):
        import yaml

        text = yaml.safe_dump(json.loads(text), sort_keys=False, allow_unicode=True)
    content = text.encode(errors="backslashreplace")
    try:
        # A schema file is written by hand from here on, so one that differs is never replaced.
        if path.exists() and path.read_bytes() not in (content, b""):
            raise UsageError(f"{path} exists and holds something else; delete it, or choose another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
