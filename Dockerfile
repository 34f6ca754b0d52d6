FROM python:3.14-slim AS build
COPY pyproject.toml requirements.lock README.md LICENSE /source/
COPY src /source/src
RUN python -m venv /opt/oneira \
    && /opt/oneira/bin/pip install --no-cache-dir -c /source/requirements.lock "/source[all]"

FROM python:3.14-slim
COPY --from=build /opt/oneira /opt/oneira
RUN useradd --create-home --uid 1000 oneira && install -d -o oneira -m 700 /data
USER oneira
ENV PATH="/opt/oneira/bin:$PATH" ONEIRA_HOME=/data

# The embedding model goes into the image, so that a container starts without the network.
RUN oneira memory add --home /tmp/first "A first note" \
    && oneira memory index --home /tmp/first | grep hybrid \
    && rm -rf /tmp/first ~/.cache/huggingface/hub

VOLUME /data
EXPOSE 8765
HEALTHCHECK --start-period=20s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/healthz')"]
ENTRYPOINT ["oneira"]
CMD ["gateway", "--host", "0.0.0.0", "--port", "8765"]
