"""Why a request gets no reply, said so that its sender can put it right."""

from __future__ import annotations

import re

from unmask.engine.holes import in_words
from unmask.schemas.findings import may_be_absent
from unmask.schemas.keywords import about
from unmask.schemas.plan import Kind, Slot
from unmask.schemas.record import Record, Status
from unmask.server.errors import ApiError
from unmask.server.formats import Format

_USE_A_WRITER = "start the server with `--model` and a checkpoint that can write"
_COPIES = (
    "This model copies strings and numbers from the messages, and judges only enums, booleans and integers "
    f"with at most 11 allowed values; for anything else, {_USE_A_WRITER}."
)
_CALLERS_FAULT = {
    "context_too_long": "context_length_exceeded",
    "text_too_long": "context_length_exceeded",
}
_DOCUMENT_ADVICE = re.compile(r" \d+ more are in _evidence\.")


def cannot_write(label: str, wanted: str) -> ApiError:
    return ApiError(
        f"{label} copies values from the messages into a schema, and cannot write {wanted}. Send a "
        f"`response_format` of type `json_schema`, or {_USE_A_WRITER}.",
        "cannot_write",
        "response_format",
    )


def no_document() -> ApiError:
    message = "There is no text to read: the document is the messages with the role `user`."
    return ApiError(message, "empty_document", "messages")


def check_finished(record: Record) -> None:
    if record.status is Status.EMPTY:
        raise no_document()
    if record.status is not Status.ERROR:
        return
    cause, code = f"No reply: {record.error}.", record.error_code or "model_failed"
    if code in _CALLERS_FAULT:
        raise ApiError(cause, _CALLERS_FAULT[code], "messages")
    raise ApiError(cause, code, status=503 if code == "out_of_memory" else 500)


def check_numbers_are_printed(wanted: Format, document: str) -> None:
    """Asked to copy a rating that the text does not give, a model could only take some other number."""
    for node in wanted.plan.root.fields:
        if isinstance(node, Slot) and node.kind in (Kind.INTEGER, Kind.NUMBER) and not may_be_absent(node):
            advice = next(
                (text for text in wanted.plan.warnings if text.startswith(about(node.name, "a number"))), None
            )
            if advice and in_words(node.name).split()[0] not in document.lower():
                raise ApiError(f"Cannot fill {advice}, or {_USE_A_WRITER}.", "cannot_write", wanted.param)


def misfit(record: Record, wanted: Format, *, can_write: bool) -> ApiError:
    """For a record that does not validate."""
    causes = [f"The reply does not fit the schema. {_DOCUMENT_ADVICE.sub('', record.error or '')}"]
    if not can_write and record.status is Status.INCOMPLETE:
        causes.append(_COPIES)
    return ApiError(" ".join(causes), record.error_code or "invalid_reply", wanted.param)
