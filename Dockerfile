FROM python:3.11-slim AS build
RUN pip install --no-cache-dir 'uv>=0.13,<0.14'
WORKDIR /src
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/schedop uv sync --locked --no-dev --no-editable --no-install-package py-rattler
# uv's own compilation can hang under QEMU, which builds the image for arm64.
RUN python -m compileall -q /opt/schedop/lib

FROM python:3.11-slim
COPY --from=build /opt/schedop /opt/schedop
# The base image has no bytecode for the standard library, and a read-only root could not cache any.
RUN python -m compileall -q -x '/(site-packages|test|tests)/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
USER 65532:65532
ENTRYPOINT ["/opt/schedop/bin/schedop"]
CMD ["run"]
