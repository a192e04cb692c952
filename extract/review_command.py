"""`unmask review`."""

from __future__ import annotations

import os
import sys
import threading
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from unmask.schemas.errors import UsageError
from unmask.terminal import plural, say

if TYPE_CHECKING:
    from unmask.pipelines.locations import Location


@click.command("review")
@click.argument("output", metavar="OUT")
@click.option(
    "--labels",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Where accepted documents are saved.  [default: NAME.labels.jsonl beside OUT]",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="P",
    help="[default: 8642, or a free one if that is taken]",
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@click.option(
    "--schema", metavar="SCHEMA", help="For an output that was piped or copied, and so records none."
)
@click.option("--text-column", metavar="NAME", help="With --schema: the column that the texts came from.")
def review_command(
    output: str,
    labels: Path | None,
    port: int | None,
    no_browser: bool,
    schema: str | None,
    text_column: str | None,
) -> None:
    """Check and correct the results in OUT, on a local page.

    Each document that you accept is saved as a label, for `unmask eval`, `unmask tune` and
    `unmask extract --labels`.
    """
    from unmask.review.labels_file import LabelsFile
    from unmask.review.server import listen
    from unmask.review.session import Review
    from unmask.review.stored import StoredOutput
    from unmask.schemas.loading import load_plan

    stored = StoredOutput(output, load_plan(schema) if schema else None, text_column)
    file = LabelsFile(labels or _labels_beside(stored.location))
    if str(file.path) == stored.location.path:
        raise UsageError(f"{file.path} is the output itself; choose another file with --labels")
    with closing(Review(stored, file)) as review, listen(review, port) as server:
        about = review.session.about()
        say(f"{plural(about['documents'], 'document')} in {stored.location}, {about['accepted']:,} accepted")
        say(f"Labels: {file.path}\nOpen this address, and press Ctrl-C when you are done:")
        with suppress(KeyboardInterrupt):  # the usual way to end, and all is saved
            click.echo(server.url)
            if not no_browser and _has_desktop():
                threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
            server.serve_forever()
        if count := sum(bool(line.row) for line in file.lines):
            say(f"\n{plural(count, 'label')} in {file.path}")
            say("`unmask eval`, `unmask tune` and `unmask extract --labels` take this file.")


def _labels_beside(output: Location) -> Path:
    stem = output.name if output.is_folder() else os.path.splitext(output.name)[0]
    return Path(output.parent.path if output.is_local else os.curdir) / f"{stem}.labels.jsonl"


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    has_display = sys.platform in ("darwin", "win32") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))
    )
    return has_display and sys.stdout.isatty()
