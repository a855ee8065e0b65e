# Build from the repository's root: docker build -f docker/Dockerfile -t clipcut .
FROM python:3.12-slim

COPY pyproject.toml README.md /src/
COPY plugin /src/plugin
COPY ingest /src/ingest
RUN pip install --no-cache-dir /src \
    && useradd --create-home --uid 10001 clipcut \
    && install -d -o clipcut /home/clipcut/.cache /home/clipcut/data

ENV CLIPCUT_DATA_DIR=/home/clipcut/data
USER 10001
WORKDIR /home/clipcut
ENTRYPOINT ["clipcut"]
CMD ["--help"]
