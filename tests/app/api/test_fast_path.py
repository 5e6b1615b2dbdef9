"""The express lane says what the routes say, and what it remembers never outlives its cause."""

import gzip
import json
import socket
import time

import pytest

from tests.samples import PENGUIN, ok, predict, problem, quick, train, train_penguins
from tests.server import CSV, PENGUINS
from tests.wire import all_replies, connect, post

TENSOR = {"name": "X", "datatype": "FP32", "shape": [1, 2], "data": [0, 1]}
BINARY = {"parameters": {"binary_data_output": True}}


@pytest.fixture(scope="module", autouse=True)
def models(client):
    train(client, quick("express"))
    train_penguins(client, "express-mass", "sex", preset="fast")


@pytest.mark.parametrize(
    ("path", "request_"),
    [
        ("/predict", {"json": {"model": "express", "X": [[0, 1], [1e6, None]]}}),
        ("/predict?model=express&threshold=0.99", {"json": [[1, -0.5]]}),
        ("/predict?model=express", {"json": [[0, 1]], "headers": {"Accept": "text/csv"}}),
        ("/predict?model=express", {"content": gzip.compress(b"[[0, 1]]")}),
        ("/predict?model=express-mass", {"json": [PENGUIN | {"species": "Emperor"}]}),
        ("/predict?model=express-mass", {"content": PENGUINS.read_bytes(), "headers": CSV}),
        ("/predict", {"json": {"model": "express", "X": [[0, "x"]]}}),
        ("/predict", {"json": {"model": "express", "X": [[0, 1]], "colour": ["red"]}}),
        ("/predict", {"content": b'{"model": "express", "X": [[0, 1]], "X": [[1, 1]]}'}),
        ("/v2/models/express/infer", {"json": {"inputs": [TENSOR]}}),
        ("/v2/models/express/versions/1/infer", {"json": {"inputs": [TENSOR]} | BINARY}),
        ("/v2/models/express/versions/9/infer", {"json": {"inputs": [TENSOR]}}),
    ],
)
def test_the_lane_and_the_route_give_the_same_reply(server, client, path, request_):
    def reply(chunked=False, **headers):
        headers |= request_.get("headers", {}) | {"X-Request-Id": "same"}
        request = client.build_request("POST", path, **request_ | {"headers": headers})
        if chunked:  # which only the route answers
            del request.headers["Content-Length"]
            request.headers["Transfer-Encoding"] = "chunked"
        response = client.send(request)
        return response.status_code, dict(response.headers) | {"date": ""}, response.content

    by_route = reply(chunked=True)
    assert reply() == reply() == reply(Origin=server.url) == by_route
    assert reply(Expect="100-continue") == by_route  # which enters the lane through ASGI


def test_each_request_of_a_connection_is_checked(client):
    request = {"model": "express", "X": [[0, 1]]}
    for headers in ({"Authorization": "Bearer wrong"}, {"Host": "example.com"}, {"Via": "1.1 a"}):
        ok(client.post("/predict", json=request))
        problem(client.post("/predict", json=request, headers=headers), 401)


def test_the_same_request_follows_the_live_version(client, name):
    for version in (1, 2):
        train(client, quick(name, version, promote=True))
        assert predict(client, name)["version"] == version
    ok(client.delete(f"/models/{name}"))
    problem(client.post("/predict", json={"model": name, "X": [[0, 1]]}), 404)


def test_pipelined_requests_are_answered_in_order_whichever_way_each_goes(server):
    rows = [[[0, 1]], [["x", 1]], [[1, -0.5]], [[0, 1]] * 30_000, [[0, 1]]]
    bodies = [json.dumps({"model": "express", "X": X}).encode() for X in rows]
    sent = [post(body, b"X-Request-Id: at-%d\r\n" % at) for at, body in enumerate(bodies)]
    replies = all_replies(
        connect(server, b"".join(sent), post(bodies[0], b"Connection: close\r\n"))
    )
    *answered, last = replies.split(b"HTTP/1.1 ")[1:]
    assert [reply[:3] for reply in answered] == [b"200", b"422", b"200", b"200", b"200"]
    assert all(b"at-%d" % at in reply for at, reply in enumerate(answered))
    assert b"connection: close" in last


def test_a_body_that_comes_slowly_is_answered(server):
    sent = post(b'{"model": "express", "X": [[0, 1]]}', b"Connection: close\r\n")
    connection = connect(server, sent[:-9])
    time.sleep(0.7)  # past the lane's patience
    connection.sendall(sent[-9:])
    assert b'"predictions":[0]' in all_replies(connection)


@pytest.mark.parametrize(("early", "pause"), [(9, 0.05), (0, 0.7)])
def test_a_body_that_comes_late_through_asgi_is_answered(server, early, pause):
    body = b'{"model": "express", "X": [[0, 1]]}'
    head = post(body, b"Connection: close\r\nExpect: 100-continue\r\n").removesuffix(body)
    connection = connect(server, head + body[:early])
    time.sleep(pause)
    connection.sendall(body[early:])
    assert b'"predictions":[0]' in all_replies(connection)


def test_a_page_of_another_site_is_refused_on_a_connection_that_was_let_in(server, client):
    request = {"model": "express", "X": [[0, 1]]}
    ok(client.post("/predict", json=request, headers={"Origin": server.url}))
    problem(client.post("/predict", json=request, headers={"Origin": "http://example.com"}), 401)


def test_a_repeated_header_does_not_leak_into_the_next_request(server):
    body = b'{"model": "express", "X": [[0, 1]]}'
    both = post(body, b"Accept: text/csv\r\nAccept: application/json\r\n")
    json_only = post(body, b"Accept: application/json\r\n")
    sent = both, json_only, post(body, b"Connection: close\r\n")
    assert b'"predictions":[0]' in all_replies(connect(server, *sent)).split(b"HTTP/1.1 ")[2]


def test_a_client_that_has_shut_its_sending_side_is_answered(server):
    for _ in range(20):
        connection = connect(server, post(b'{"model": "express", "X": [[0, 1]]}'))
        connection.shutdown(socket.SHUT_WR)
        assert b'"predictions":[0]' in all_replies(connection)
