FROM python:3.11-slim AS build
RUN pip install --no-cache-dir 'uv>=0.13,<0.14'
WORKDIR /src
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/schedop uv sync --locked --no-dev --no-editable --compile-bytecode

FROM python:3.11-slim
COPY --from=build /opt/schedop /opt/schedop
USER 65532:65532
ENTRYPOINT ["/opt/schedop/bin/schedop"]
CMD ["run"]
