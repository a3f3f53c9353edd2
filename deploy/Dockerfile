# From the checkout: docker build -f deploy/Dockerfile -t endonode .
FROM python:3.11-slim-bookworm AS build
# Any value keeps torch's CUDA build.
ARG ENDONODE_CUDA=
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY deploy/install.sh deploy/requirements.txt deploy/
COPY analyzers analyzers
COPY reporting reporting
COPY dicom_node dicom_node
RUN sh deploy/install.sh /opt/endonode .
RUN /opt/endonode/bin/endonode models fetch --to /opt/endonode/encoder

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends fonts-noto-core fonts-noto-cjk tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home endonode \
    && install -d -o endonode -g endonode -m 700 /var/lib/endonode /var/cache/endonode
COPY --from=build /opt/endonode /opt/endonode
ENV PATH=/opt/endonode/bin:$PATH \
    ENDONODE_CONFIG=/etc/endonode/endonode.toml \
    ENDONODE_ENCODER_DIR=/opt/endonode/encoder \
    XDG_CACHE_HOME=/var/cache/endonode \
    HOME=/var/cache/endonode
USER 10001:10001
VOLUME /var/lib/endonode /var/cache/endonode
EXPOSE 11112 8080
ENTRYPOINT ["endonode"]
CMD ["serve"]
