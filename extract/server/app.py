"""The routes."""

import time
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from unmask.server.errors import ApiError, json_response
from unmask.server.exchange import Exchange, Places, read_body
from unmask.server.gate import Gate
from unmask.server.model import ServedModel

# OpenAI's client wants /v1 in its base URL and Inception's adds it; either address works with both.
_PREFIXES = ("/v1", "", "/v1/v1")


def create_app(model: ServedModel, gate: Gate, max_queue: int) -> FastAPI:
    app = FastAPI(openapi_url=None, dependencies=[Depends(gate.check_host)])
    api = APIRouter(dependencies=[Depends(gate.check_key)])
    places, card = Places(max_queue), _model_card(model)

    @api.post("/chat/completions")
    async def chat_completions(request: Request) -> Response:
        try:
            return Exchange(model, places, await read_body(request))
        except ClientDisconnect:
            raise ApiError("The connection closed before the body's end.", "invalid_json") from None

    @api.get("/models")
    @api.get("/chat/completions/models")
    async def models() -> Response:
        return json_response({"object": "list", "data": [card]})

    @api.get("/models/{name:path}")
    async def any_model() -> Response:
        return json_response(card)

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> Response:
        return json_response({"status": "ok", "requests": places.taken, **model.thread.counts()})

    @app.exception_handler(ApiError)
    async def refuse(_: Request, error: ApiError) -> Response:
        return error.response()

    @app.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> Response:
        message = (
            f"There is no {request.method} {request.scope['path']:.200}. "
            "The routes are POST /v1/chat/completions, GET /v1/models and GET /health."
        )
        return ApiError(message, "unknown_url", status=error.status_code, headers=error.headers).response()

    for prefix in _PREFIXES:
        app.include_router(api, prefix=prefix)
    return app


def _model_card(model: ServedModel) -> dict[str, Any]:
    """OpenAI's fields, then Inception's."""
    return {
        "id": model.label,
        "object": "model",
        "created": int(time.time()),
        "owned_by": "unmask",
        "name": model.label,
        "input_modalities": ["text"],
        "output_modalities": ["text"],
        "pricing": {"prompt": "0", "completion": "0"},
        "supported_endpoints": ["chat.completions"],
        "supported_features": ["structured_outputs", "tools", *(["json_mode"] if model.can_write else [])],
        "supported_sampling_parameters": ["temperature", "seed", *(["stop"] if model.can_write else [])],
    }
