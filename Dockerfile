# docker build -t vouchfuzz .
# docker run --rm --user "$(id -u):$(id -g)" -v "$PWD:/project" vouchfuzz audit audit.yaml
FROM debian:12-slim

COPY . /opt/vouchfuzz
RUN PIP_NO_CACHE_DIR=1 /opt/vouchfuzz/scripts/setup \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 auditor \
    && install -d -o auditor -g auditor /project

ENV PATH=/opt/vouchfuzz/.venv/bin:$PATH
USER 1000
WORKDIR /project
ENTRYPOINT ["vouchfuzz"]
CMD ["--help"]
