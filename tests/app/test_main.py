"""The application inside someone else's process."""

import gc
import logging
import os

import pytest
from fastapi import APIRouter, Depends, FastAPI
from fastapi.testclient import TestClient

from app.api.wire.express import Express, Lane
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
def test_the_express_lane_refuses_a_route_with_a_dependency(place):
    def at(own):
        return {"dependencies": [Depends(lambda: None)] * (own == place)}

    async def endpoint(): ...

    app, router = FastAPI(**at("application")), APIRouter()
    router.post("/guarded", **at("route"))(endpoint)
    app.include_router(router, **at("router"))
    with pytest.raises(TypeError, match="/guarded has a `Depends`"):
        Express(app, [Lane(endpoint, None, None)], None, None, needless=print)
