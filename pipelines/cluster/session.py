"""Joining a Ray cluster, or starting one on this machine, for the length of a job."""

import logging
import os
import re
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import ray
from ray._private import node, ray_constants, utils

from unmask.schemas.errors import UnfinishedError, UsageError

_ADDRESS = re.compile(r"\[?(?P<host>[\w.:-]+?)\]?:(?P<port>\d{1,5})")
_CONNECT_SECONDS = 10
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


def check_address(address: str | None) -> None:
    if address is not None and address.startswith(("ray://", "http://", "https://")):
        raise UsageError(
            f"{address}: Ray Data cannot be driven from outside its cluster; run the command on one of its "
            "machines, or send it there with `ray job submit`"
        )
    if address not in (None, "auto", "local") and not _ADDRESS.fullmatch(address or ""):
        raise UsageError(
            f"--ray takes HOST:PORT, auto or local, not {address!r}; if that is a source, put it before --ray"
        )


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """A connection that the caller made is used as it is, and left open."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            address = address or os.environ.get("RAY_ADDRESS") or utils.read_ray_address() or "local"
            check_address(address)
            stack.callback(ray.shutdown)
            if address == "local":
                stack.enter_context(private_cluster())
            with _handlers_kept():
                _connect(address)
        for name in ("ray", "ray.data"):
            logger = logging.getLogger(name)
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


@contextmanager
def private_cluster() -> Iterator[None]:
    """A cluster that is started in here listens on loopback only, and contacts nothing outside."""
    with ExitStack() as stack:
        for name in ("RAY_USAGE_STATS_ENABLED", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR):
            stack.callback(_restore, name, os.environ.get(name))
            os.environ[name] = "0"
        _replace(stack, ray_constants, "ENABLE_RAY_CLUSTER", False)
        # With the dashboard and usage reports both off, this process still asks three clouds' metadata
        # services where it is running. Ray has no switch for that, and a job needs nothing of it.
        _replace(stack, node.Node, "start_api_server", lambda *_, **__: None)
        yield


def _replace(stack: ExitStack, owner: object, name: str, value: object) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _restore(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _connect(address: str) -> None:
    try:
        if where := _ADDRESS.fullmatch(address):  # Ray itself would keep trying for many minutes
            socket.create_connection((where["host"], int(where["port"])), _CONNECT_SECONDS).close()
        ray.init(address, **_QUIET, include_dashboard=False if address == "local" else None)
    except (OSError, OverflowError, RuntimeError, ray.exceptions.RayError) as error:
        advice = "check the address, or use --ray local for a new cluster on this machine"
        raise UnfinishedError(f"cannot reach a Ray cluster at {address} ({error}); {advice}") from error


@contextmanager
def _handlers_kept() -> Iterator[None]:
    """`ray.init` takes over SIGTERM, which a job needs in order to save its rows."""
    handler, hook = signal.getsignal(signal.SIGTERM), sys.excepthook
    try:
        yield
    finally:
        sys.excepthook = hook
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
