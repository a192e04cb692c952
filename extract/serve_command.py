"""`unmask serve`."""

from __future__ import annotations

from contextlib import closing
from importlib.util import find_spec

import click

from unmask.engine.settings import Settings
from unmask.options import model_options
from unmask.schemas.errors import UsageError
from unmask.terminal import say

_FOR_REMOTE_MODELS = {"escalate", "below", "base_url", "concurrency", "rate_limit", "request_timeout"}


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Where to listen.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    metavar="P",
    help="0 takes a free one.",
)
@click.option(
    "--api-key",
    envvar="UNMASK_SERVER_KEY",
    show_envvar=True,
    metavar="KEY",
    help="The key that clients must send.",
)
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="A name that clients reach it by, such as a proxy's. Repeatable.",
)
@click.option(
    "--max-queue",
    type=click.IntRange(min=1),
    default=256,
    show_default=True,
    metavar="N",
    help="The requests that may wait or run at once; more get 429.",
)
@model_options
def serve_command(
    host: str, port: int, api_key: str | None, allow_host: tuple[str, ...], max_queue: int, settings: Settings
) -> None:
    """Serve an OpenAI-compatible endpoint for structured output.

    Programs written for Mercury or OpenAI change their base URL. --effort, --temperature and --seed are
    the defaults for requests that give none.
    """
    if not all(map(find_spec, ("fastapi", "uvicorn"))):
        raise UsageError('the server needs an extra: run `pip install ".[serve]"` in the folder of unmask')
    if api_key is not None and not (
        api_key.isascii() and api_key.isprintable() and api_key.strip() == api_key != ""
    ):
        raise UsageError("the API key must be printable ASCII, not empty and with no space at either end")

    from unmask.engine.remote.endpoint import is_remote
    from unmask.schemas.values import check_locale
    from unmask.server.app import create_app
    from unmask.server.gate import Gate, host_name, is_loopback
    from unmask.server.listening import Server, bind, url_of
    from unmask.server.model import ServedModel

    if is_remote(settings):
        raise UsageError(
            f"{settings.model} is a hosted model, and the server runs a local one; leave out --model, "
            "and requests may still name it"
        )
    check_locale(settings.locale, settings.timezone)
    with bind(host, port) as listener:
        url = url_of(listener)
        is_local = is_loopback(host_name(url))
        names = {host_name(name if "//" in name else f"//{name}") for name in (host, *allow_host)} - {""}
        gate = Gate(api_key, names if is_local or allow_host else None)
        if not is_local and api_key is None:
            say("Warning: anyone who can reach this address can use the model; set --api-key.")
        model = ServedModel.load(settings)
        with closing(model):
            app = create_app(model, gate, max_queue)
            Server(app, lambda: say(f"Serving {model.label} at {url}/v1")).run([listener])


serve_command.params = [option for option in serve_command.params if option.name not in _FOR_REMOTE_MODELS]
