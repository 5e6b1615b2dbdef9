"""HTTP over a bare socket, for what no client would send."""

import socket


def connect(server, *sent):
    connection = socket.create_connection(("127.0.0.1", server.client.base_url.port), timeout=20)
    for data in sent:
        connection.sendall(data)
    return connection


def all_replies(connection):
    with connection, connection.makefile("rb") as replies:
        return replies.read()


def post(body, headers=b""):
    start = b"POST /predict HTTP/1.1\r\nHost: localhost\r\n"
    return start + headers + b"Content-Length: %d\r\n\r\n" % len(body) + body
