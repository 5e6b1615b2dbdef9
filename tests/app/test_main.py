"""The application inside someone else's process."""

import gc
import inspect
import logging
import os
import re

import pytest
from fastapi import APIRouter, Depends, FastAPI
from fastapi.testclient import TestClient
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from app.api.batcher import BatchedEndpoint, MicroBatcher
from app.main import create_app
from app.settings import Settings
from tests.samples import predict, quick, train


def test_it_trains_and_predicts_under_test_client_and_changes_nothing_global(tmp_path, capsys):
    def global_state():
        level = logging.getLogger("app").level
        return dict(os.environ), gc.get_freeze_count(), gc.get_threshold(), level

    before = global_state()
    with TestClient(create_app(Settings(store=str(tmp_path), auth="off"))) as client:
        train(client, quick("m"))
        assert predict(client, "m")["predictions"] == [0, 1]
        assert len(predict(client, "m", [[0, 1]] * 100_000)["predictions"]) == 100_000
        assert global_state() == before
    assert '"path":"/predict"' in capsys.readouterr().err


@pytest.mark.parametrize("place", ["route", "router", "application"])
def test_the_batcher_refuses_a_route_with_a_dependency(place):
    def at(own):
        return {"dependencies": [Depends(lambda: None)] * (own == place)}

    async def endpoint(): ...

    app, router = FastAPI(**at("application")), APIRouter()
    router.post("/guarded", **at("route"))(endpoint)
    app.include_router(router, **at("router"))
    with pytest.raises(TypeError, match="/guarded has a `Depends`"):
        MicroBatcher(app, [BatchedEndpoint(endpoint, None, None)], None, None, harmless=print)


def test_uvicorn_still_has_the_internals_that_the_fast_path_uses():
    used = {
        HttpToolsProtocol: "_start_asgi_task pipeline flow cycle parser connections",
        RequestResponseCycle: "body more_body keep_alive message_event default_headers "
        "response_started response_complete disconnected waiting_for_100_continue",
    }
    for kind, names in used.items():
        source = inspect.getsource(kind)
        gone = [name for name in names.split() if not re.search(rf"self\.{name}\b", source)]
        assert not gone, f"Uvicorn's {kind.__name__} lost {gone}: see app/api/fast_path.py"
