import gzip
import json
import socket

import psutil
import pytest

from tests.samples import ok, predict, problem, quick, train
from tests.server import CSV, PENGUINS, Server, eventually

LIMIT = 3_000_000
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"max_predict_bytes": LIMIT, "max_train_bytes": LIMIT, "body_timeout": 1}
    with Server(tmp_path_factory.mktemp("store"), **limits) as server:
        train(server.client, quick("m"))
        yield server


def half_sent(server, size):
    connection = socket.create_connection(("127.0.0.1", server.client.base_url.port), timeout=20)
    head = f"POST /train HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2 * size}\r\n\r\n"
    connection.sendall(head.encode() + b" " * size)
    return connection


def test_gzip_gives_the_plain_result_however_it_is_cut(client, name):
    train(client, quick(name))
    X = [[row / 70_000, 0.123456789] for row in range(70_000)]
    body = json.dumps({"model": name, "X": X}).encode()
    whole, members = gzip.compress(body), gzip.compress(body[:9]) + gzip.compress(body[9:])
    expected = predict(client, name, X)
    for content in (whole, members, iter([whole[:1], whole[1:50], whole[50:]])):
        assert ok(client.post("/predict", content=content, headers=GZIP)) == expected


def test_a_gzipped_upload_is_read(client):
    upload = {"file": ("penguins.csv.gz", gzip.compress(PENGUINS.read_bytes()))}
    assert ok(client.post("/columns", files=upload))["rows"] == 344


@pytest.mark.parametrize(
    ("content", "headers", "code"),
    [
        (gzip.compress(b"a,b\n1,2\n" * 99)[:-6], CSV | GZIP, "invalid_gzip"),
        (gzip.compress(b"a,b\n1,2\n") + b"junk", CSV | GZIP, "invalid_gzip"),
        (b"abc", {"Content-Encoding": "br"}, "unsupported_encoding"),
        (b"abc", {"Content-Type": "multipart/form-data"}, "invalid_form"),
        (b"abc", {"Content-Type": "multipart/form-data; boundary=x"}, "invalid_form"),
    ],
    ids=range(5),
)
def test_a_broken_wrapping_is_named(client, content, headers, code):
    assert problem(client.post("/train", content=content, headers=headers), 422)["code"] == code


@pytest.mark.parametrize("way", ["declared", "chunked", "gzip", "upload", "gzipped upload"])
def test_a_body_past_the_limit_is_refused_without_being_held(strict, way):
    body = b"1" * 60_000_000
    request = {
        "declared": lambda: {"content": body},
        "chunked": lambda: {"content": iter([body])},
        "gzip": lambda: {"content": gzip.compress(body, 1), "headers": GZIP},
        "upload": lambda: {"files": {"file": body}},
        "gzipped upload": lambda: {"files": {"file": gzip.compress(body, 1)}},
    }[way]()
    before = strict.process.memory_info().rss
    refusal = problem(strict.client.post("/predict?model=m", **request), 413)
    assert "MOONFIT_MAX_PREDICT_BYTES" in refusal["detail"]
    assert strict.process.memory_info().rss - before < 30_000_000


def test_a_stalled_client_is_sent_away(strict):
    with half_sent(strict, 10) as connection, connection.makefile("rb") as reply:
        assert reply.read().startswith(b"HTTP/1.1 408")


def test_a_client_that_leaves_mid_body_leaves_nothing_open(strict):
    before = strict.process.num_fds()
    with half_sent(strict, LIMIT // 2):
        eventually(lambda: strict.process.num_fds() > before)
    eventually(lambda: strict.process.num_fds() <= before)


@pytest.mark.skipif(not psutil.LINUX, reason="caps memory with prlimit")
def test_a_huge_body_is_refused_under_a_cap_on_memory(start):
    server = start(max_predict_bytes=128 * 2**20)
    train(server.client, quick("m"))
    predict(server.client, "m")
    cap = server.process.memory_info().data + 150_000_000
    server.process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
    problem(server.client.post("/predict", content=(b" " * 10**6 for _ in range(200))), 413)
    predict(server.client, "m")


def test_a_forms_fields_are_bounded_together(client):
    form = client.build_request(
        "POST", "/train", data={"ignore": ["a" * 600_000] * 9}, files={"file": b"a\n1\n"}
    )
    headers = {"Content-Type": form.headers["content-type"]} | GZIP
    response = client.post("/train", content=gzip.compress(form.read()), headers=headers)
    assert "fields are past the limit" in problem(response, 422)["detail"]


@pytest.mark.skipif(not psutil.LINUX, reason="fills the folder with prlimit")
@pytest.mark.parametrize("way", ["content", "files"])
def test_a_full_temporary_folder_is_named(strict, way):
    body, limit = b"1" * 2_500_000, strict.process.rlimit(psutil.RLIMIT_FSIZE)
    strict.process.rlimit(psutil.RLIMIT_FSIZE, (1_500_000, limit[1]))
    response = strict.client.post("/columns", **{way: {"file": body} if way == "files" else body})
    strict.process.rlimit(psutil.RLIMIT_FSIZE, limit)
    assert "TMPDIR" in problem(response, 503)["detail"]
