# Any image with Python 3.14 or newer, and its venv module, will do.
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir "uv~=0.14.0"
ENV PATH=/opt/uv/bin:$PATH \
    UV_PROJECT_ENVIRONMENT=/opt/moonfit \
    UV_PYTHON=python \
    UV_PYTHON_DOWNLOADS=never \
    UV_COMPILE_BYTECODE=1 \
    UV_NO_CACHE=1 \
    UV_SYSTEM_CERTS=1
WORKDIR /src

# An extra to install. `cluster` adds S3 and Dask.
ARG EXTRA=
# Dependencies come before the source, so that editing it leaves their layer cached.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev ${EXTRA:+--extra "$EXTRA"} --no-install-project
COPY . .
RUN uv sync --locked --no-dev ${EXTRA:+--extra "$EXTRA"} --no-editable

FROM ${BASE}
# The official images ship the standard library without bytecode, and our user cannot write any.
RUN python -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)" \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /data moonfit \
    && install --directory --owner moonfit --group moonfit /data
COPY --from=build /opt/moonfit /opt/moonfit
ENV PATH=/opt/moonfit/bin:$PATH \
    MOONFIT_HOST=0.0.0.0 \
    MOONFIT_PORT=8000 \
    MOONFIT_STORE=/data
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["python", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['MOONFIT_PORT'])); c.request('GET', '/health'); assert c.getresponse().status == 200"]
# No shell in between, so SIGTERM reaches the server.
CMD ["moonfit", "serve"]
