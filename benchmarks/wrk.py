"""Load from wrk."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("body", "rb"):read("*a")

function done(summary, latency)
  local e = summary.errors
  print(string.format("[%d, %d, %d, %d, %d]", summary.requests, summary.duration,
    e.connect + e.read + e.write + e.status + e.timeout,
    latency:percentile(50), latency:percentile(99)))
end
"""


class Speed(NamedTuple):
    requests: int
    requests_per_second: float
    p50_ms: float
    p99_ms: float


def post(url, body, headers, *, connections, seconds):
    """Send one request over and over. A single failure among them voids the measurement."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=30", "-spost.lua", url]
    command += [f"-H{name}: {value}" for name, value in headers.items()]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_bytes(body)
        Path(folder, "post.lua").write_text(SCRIPT)
        output = subprocess.check_output(command, cwd=folder, text=True)
    requests, microseconds, failures, p50, p99 = json.loads(output.splitlines()[-1])
    if failures or not requests:
        raise RuntimeError(f"{failures} of {requests} requests failed:\n{output}")
    return Speed(requests, requests / microseconds * 1e6, p50 / 1e3, p99 / 1e3)
