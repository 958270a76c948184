# The daemon as a Wyoming proxy. docs/assistant.md shows how to use it.
ARG BASE=python:3.13-slim
FROM ${BASE}

COPY . /source
RUN python3 -m venv /opt/rtspk \
    && /opt/rtspk/bin/pip install --no-cache-dir '/source[mqtt,wyoming,verifier]' \
    && useradd --uid 1000 --home-dir /data rtspk \
    && install -d -o rtspk -m 700 /data

# The voices are in /data/rtspk/voices, and the settings in /config/rtspk/config.yaml.
ENV PATH=/opt/rtspk/bin:$PATH XDG_DATA_HOME=/data XDG_CONFIG_HOME=/config
USER 1000
VOLUME /data
HEALTHCHECK --start-period=5m CMD ["rtspk", "status"]
ENTRYPOINT ["rtspk"]
CMD ["run", "--wyoming", "tcp://127.0.0.1:10301"]
