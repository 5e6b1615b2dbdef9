"""What a client may cost before and after its request, and clients that offer HTTP/2."""

import json
import shutil
import subprocess
from contextlib import ExitStack, suppress

import pytest

from tests.samples import ok, predict, problem, quick, train
from tests.server import Server, eventually
from tests.wire import all_replies, connect, post

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
UPGRADE = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
JAVA = """
import java.net.URI;
import java.net.http.*;

public class Post {
    public static void main(String[] given) throws Exception {
        var body = HttpRequest.BodyPublishers.ofString(given[1]);
        var request = HttpRequest.newBuilder(URI.create(given[0])).POST(body).build();
        var reply = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
        System.out.print(reply.body());
    }
}
"""


@pytest.fixture(scope="module")
def model(client):
    return train(client, quick("connections"))["model"]


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    limits = {"body_timeout": 2, "reply_timeout": 1, "keep_alive": 4, "max_connections": 10}
    with Server(tmp_path_factory.mktemp("store"), **limits) as server:
        train(server.client, quick("m"))
        yield server


@pytest.mark.parametrize(
    "head",
    [
        b"GET /health HTTP/1.1\r\nA: " + b"a" * 5_000_000,
        b"GET /health HTTP/1.1\r\n" + b"A: a\r\n" * 20_000 + b"\r\n",
        b"GET /" + b"a" * 100_000,
        b"POST /predict HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nA: ",
    ],
    ids=["long", "many", "address", "trailer"],
)
def test_headers_past_their_limit_are_refused(server, head):
    connection = connect(server, head)
    with suppress(ConnectionError):
        connection.sendall(b"a" * 400_000)
    with connection:
        assert connection.recv(1000).startswith(b"HTTP/1.1 431")


@pytest.mark.parametrize("sent", [b"\x16\x03\x01 hello", b"CONNECT a:1 HTTP/1.1\r\n\r\n"])
def test_what_is_not_a_request_gets_a_problem(server, sent):
    assert b'"code":"invalid_http"' in all_replies(connect(server, sent))


def test_a_pipeline_is_answered_as_far_as_its_limit_and_then_closed(server):
    assert 60 < all_replies(connect(server, HEALTH * 500)).count(b"200 OK") < 500


def test_a_client_that_leaves_its_pipeline_causes_no_fault(server, client, model):
    body = json.dumps({"model": model, "X": [[0, 1]] * 100_000}).encode()
    with connect(server, post(body, b"X-Request-Id: left\r\n") + HEALTH) as connection:
        connection.recv(1)
    eventually(lambda: '"request_id":"left"' in server.log)
    assert '"request_id":"left","exception"' not in server.log


def test_an_offer_of_http2_is_declined_and_the_body_is_read(server, client, model):
    body = json.dumps({"model": model, "X": [[0, 1]]}).encode()
    sent = post(body, UPGRADE) * 2 + post(body, b"Connection: close\r\n")
    expected = client.post("/predict", content=body).content
    for cut in (len(sent), 20, sent.index(body), sent.index(body) + 5):
        assert all_replies(connect(server, sent[:cut], sent[cut:])).count(expected) == 3


@pytest.mark.slow
@pytest.mark.parametrize("program", ["java", "curl"])
def test_clients_that_offer_http2_can_post(server, client, model, tmp_path, program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    (tmp_path / "Post.java").write_text(JAVA)
    url, body = f"{server.url}/predict", json.dumps({"model": model, "X": [[0, 1]]})
    command = {
        "java": ["java", tmp_path / "Post.java", url, body],
        "curl": ["curl", "--silent", "--http2", "--noproxy", "*", url, "--data", body],
    }[program]
    assert json.loads(subprocess.check_output(command)) == predict(client, model, [[0, 1]])


@pytest.mark.slow
def test_silent_and_stalled_connections_are_closed_sooner_than_resting_ones(impatient):
    silent, stalled = connect(impatient), connect(impatient, HEALTH[:-2])
    resting = connect(impatient, HEALTH)
    assert all_replies(silent) == b""
    assert all_replies(stalled).startswith(b"HTTP/1.1 408")
    resting.sendall(HEALTH)
    assert all_replies(resting).count(b"200 OK") == 2


@pytest.mark.slow
def test_health_answers_however_many_connections_are_silent_or_busy(impatient):
    before = impatient.process.num_fds()
    with ExitStack() as held:
        for _ in range(200):
            held.enter_context(connect(impatient))
        assert b"200 OK" in held.enter_context(connect(impatient, HEALTH)).recv(1000)
        assert impatient.process.num_fds() < before + 30
        for _ in range(12):
            held.enter_context(connect(impatient, post(b"{}")[:-1]))
        assert b"200 OK" in held.enter_context(connect(impatient, HEALTH)).recv(1000)
        assert "MOONFIT_MAX_CONNECTIONS" in problem(impatient.client.get("/models"), 503)["detail"]
    eventually(lambda: impatient.client.get("/models").is_success)


@pytest.mark.slow
def test_a_client_that_stops_reading_is_dropped_and_frees_its_worker(impatient):
    request = post(json.dumps({"model": "m", "X": [[0, 1]] * 600_000}).encode())
    with connect(impatient, request) as first, connect(impatient, request) as second:
        assert first.recv(12) == second.recv(12) == b"HTTP/1.1 200"
        assert len(predict(impatient.client, "m", [[0, 1]] * 40_000)["predictions"]) == 40_000
    ok(impatient.client.get("/health"))
    assert '"error"' not in impatient.log
