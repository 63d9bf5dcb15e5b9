# Any image with Python 3.11 or later and pip. Give a digest to pin it.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY charts charts
COPY examples examples
COPY webhook webhook
# pip compiles the bytecode, which a read-only root could not cache. Only the sandbox needs py-rattler.
RUN python3 -m venv --without-pip /opt/gangkeeper \
 && python3 -m pip --python /opt/gangkeeper/bin/python install --no-cache-dir --constraint constraints.txt '.[api]' \
 && python3 -m pip --python /opt/gangkeeper/bin/python uninstall --yes py-rattler
# The client's generated classes are half of the whole, and are never loaded: Gangkeeper speaks raw JSON.
RUN cd /opt/gangkeeper/lib/python3*/site-packages/kubernetes \
 && rm -r client/api/[a-z]* client/models/[a-z]* aio/client/api/[a-z]* aio/client/models/[a-z]* \
      client/*/__pycache__/[a-z]* aio/client/*/__pycache__/[a-z]* \
 && /opt/gangkeeper/bin/gangkeeper serve --help >/dev/null \
 && /opt/gangkeeper/bin/gangkeeper api --help >/dev/null

FROM ${BASE}
LABEL org.opencontainers.image.title=gangkeeper org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /opt/gangkeeper /opt/gangkeeper
ENV PATH=/opt/gangkeeper/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 10250
# It writes only to /tmp.
ENTRYPOINT ["/opt/gangkeeper/bin/gangkeeper"]
CMD ["--help"]
