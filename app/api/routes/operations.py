"""Routes for whoever runs the service: probes and metrics."""

import asyncio

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from app import __version__, metrics
from app.api.service import Services

router = APIRouter(tags=["Operations"])

HEALTHY = {"status": "ok", "version": __version__}


@router.get("/health")
@router.get("/health/live")
async def liveness() -> dict[str, str]:
    """The process answers, and so do the models that it has loaded."""
    return HEALTHY


@router.get("/health/ready")
def readiness(service: Services) -> dict[str, str]:
    """The store answers too; 503 when it does not."""
    service.check_store()
    return HEALTHY


@router.get("/metrics", response_class=PlainTextResponse)
async def prometheus(service: Services) -> Response:
    """Requests, latency, rows, jobs and the queue, for Prometheus."""
    service.request_log.flush()
    return Response(await asyncio.to_thread(metrics.render), media_type=CONTENT_TYPE_PLAIN_0_0_4)
