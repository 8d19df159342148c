FROM python:3.12-slim-bookworm AS build
RUN python -m venv /opt/greenroom
COPY . /source
# The build hook fetches Node.js and builds the web UI. Neither reaches the final image.
RUN /opt/greenroom/bin/pip install --no-cache-dir "/source[postgres]"

FROM python:3.12-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tesseract-ocr-eng \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home greenroom \
    && install --directory --owner=greenroom --mode=700 /data
COPY --from=build /opt/greenroom /opt/greenroom
ENV PATH=/opt/greenroom/bin:$PATH GREENROOM_HOME=/data GREENROOM_LOG_FORMAT=json
USER greenroom
# A greenroom.yaml mounted here sets the server's limits, retention and gateway.
WORKDIR /home/greenroom
EXPOSE 3000
ENTRYPOINT ["greenroom"]
CMD ["serve", "--host", "0.0.0.0", "--no-browser"]
