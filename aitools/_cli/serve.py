"""`aitools serve`."""

from __future__ import annotations

import argparse
import gc
import json
import os
from pathlib import Path
from typing import Any

from .loading import UsageError, load_registry

# How the settings reach uvicorn's worker processes.
_SETTINGS = "AITOOLS_SERVE"


def _server(target: str, name: str | None, context: dict[str, str]) -> Any:
    # Importing the SDK makes many objects and no garbage; collecting would only delay the start.
    gc.disable()
    try:
        from ..mcp import create_server
    except ImportError as error:
        raise UsageError(str(error)) from error
    finally:
        gc.freeze()
        gc.enable()
    registry = load_registry(target)
    for tool in registry:
        _ = tool.json_schema  # a broken tool should stop the start, not the first request
    return create_server(
        registry, name or Path(target.rpartition(":")[0] or target).stem, context=context or None
    )


def worker_app() -> Any:
    settings = json.loads(os.environ[_SETTINGS])
    server = _server(*settings.pop("server"))
    from ..mcp import http_app

    return http_app(server, **settings)


def serve(args: argparse.Namespace) -> int:
    if not 0 <= args.port <= 65535 or args.workers < 1:
        raise UsageError("--port must be from 0 to 65535, and --workers at least 1")
    described = (args.target, args.name, dict(args.context))
    server = _server(*described)
    from ..mcp import http_app, serve_stdio

    if not args.http:
        import asyncio

        asyncio.run(serve_stdio(server))
        return 0
    import uvicorn

    own_name = (
        []
        if args.host in ("0.0.0.0", "::")
        else [f"[{args.host}]" if ":" in args.host else args.host]
    )
    settings: dict[str, Any] = {
        "stateless": args.stateless or args.workers > 1,
        "allowed_hosts": [*own_name, *args.allow_host],
    }
    if args.workers > 1:
        os.environ[_SETTINGS] = json.dumps({"server": described, **settings})
        uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            host=args.host,
            port=args.port,
            workers=args.workers,
        )
    else:
        uvicorn.run(http_app(server, **settings), host=args.host, port=args.port)
    return 0
