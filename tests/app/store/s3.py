"""A small S3 server on loopback that misbehaves on request, as real ones do by themselves."""

import hashlib
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

DATE = "2026-01-01T00:00:00Z"


class S3(ThreadingHTTPServer):
    request_queue_size = 128

    ignored_header = None
    seconds_between_writes = 0  # to one key; a sooner one gets 429
    upload_seconds_per_mb = 0
    read_seconds = 0

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects, self.written_at, self.lock = {}, {}, threading.Lock()
        self.reading = self.most_reads_at_once = self.throttled = 0
        self.after_write = lambda key: 200  # the status to answer with, once a write is applied
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
        }


@contextmanager
def serving():
    with S3() as s3:
        threading.Thread(target=s3.serve_forever, args=[0.01]).start()
        try:
            yield s3
        finally:
            s3.shutdown()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        s3, url = self.server, urlsplit(self.path)
        if url.query:
            return self._list(url.path.rstrip("/") + "/", parse_qs(url.query)["prefix"][0])
        with s3.lock:
            s3.reading += 1
            s3.most_reads_at_once = max(s3.most_reads_at_once, s3.reading)
        time.sleep(s3.read_seconds)
        with s3.lock:
            s3.reading -= 1
        found = s3.objects.get(self.path)
        return self._reply(200, *found) if found else self._reply(404)

    def do_PUT(self):
        s3, data = self.server, self._body()
        del self.headers[s3.ignored_header or ""]
        headers = {k: v for k, v in self.headers.items() if k.lower().startswith("x-amz-meta-")}
        headers["ETag"] = f'"{hashlib.md5(data).hexdigest()}"'
        with s3.lock:
            tag = s3.objects[self.path][1]["ETag"] if self.path in s3.objects else None
            if time.time() < s3.written_at.get(self.path, 0) + s3.seconds_between_writes:
                s3.throttled += 1
                return self._reply(429)
            if self.headers.get("If-Match", tag) != tag or (tag and self.headers["If-None-Match"]):
                return self._reply(412)
            s3.objects[self.path], s3.written_at[self.path] = (data, headers), time.time()
        return self._reply(s3.after_write(self.path), headers=headers)

    def do_POST(self):
        (key,) = re.findall("<Key>(.*?)</Key>", self._body().decode())
        self.server.objects.pop(f"{urlsplit(self.path).path}/{key}", None)
        self._reply(
            200, f"<DeleteResult><Deleted><Key>{key}</Key></Deleted></DeleteResult>".encode()
        )

    def log_message(self, *_):
        pass

    def _body(self):
        data, size = b"", int(self.headers["Content-Length"])
        while len(data) < size and (piece := self.rfile.read(min(size - len(data), 100_000))):
            data += piece
            time.sleep(self.server.upload_seconds_per_mb * len(piece) / 1e6)
        return data

    def _list(self, bucket, prefix):
        inside = [key for key in list(self.server.objects) if key.startswith(bucket + prefix)]
        children = {key.removeprefix(bucket + prefix).partition("/")[:2] for key in inside}
        entries = "".join(
            f"<CommonPrefixes><Prefix>{prefix}{name}/</Prefix></CommonPrefixes>"
            if slash
            else f"<Contents><Key>{prefix}{name}</Key><Size>0</Size>"
            f"<LastModified>{DATE}</LastModified></Contents>"
            for name, slash in sorted(children, key=lambda child: child[::-1])
        )
        self._reply(200, f"<ListBucketResult>{entries}</ListBucketResult>".encode())

    def _reply(self, status, data=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
