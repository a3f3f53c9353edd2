# A node with Orthanc as its PACS, published on this machine's loopback only. docs/deploy.md has the steps.
#   docker compose --profile single up
#   docker compose --profile cluster up --scale worker=3
x-node: &node
  build: { context: .., dockerfile: deploy/Dockerfile }
  image: endonode
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 45s
  secrets: [console.pem]
  environment: &environment
    TZ: ":/etc/host-localtime" # The host's time zone, unless the config names one.

x-cluster: &cluster
  <<: *node
  profiles: [cluster]
  environment:
    <<: *environment
    ENDONODE_DATABASE_URL: postgresql://endonode@postgres/endonode
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  depends_on:
    postgres: { condition: service_healthy }
  volumes:
    - ./compose.toml:/etc/endonode/endonode.toml:ro
    - /etc/localtime:/etc/host-localtime:ro
    - shared:/var/lib/endonode
    - cache:/var/cache/endonode

services:
  node:
    <<: *node
    profiles: [single]
    ports: ["127.0.0.1:11112:11112", "127.0.0.1:8443:8443"]
    volumes:
      - ./compose.toml:/etc/endonode/endonode.toml:ro
      - /etc/localtime:/etc/host-localtime:ro
      - data:/var/lib/endonode
      - cache:/var/cache/endonode

  receiver:
    <<: *cluster
    command: [serve, --role, receiver]
    ports: ["127.0.0.1:11112:11112"]

  worker:
    <<: *cluster
    command: [serve, --role, worker]

  console:
    <<: *cluster
    command: [serve, --role, console]
    ports: ["127.0.0.1:8443:8443"]

  postgres:
    image: postgres:17
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: endonode
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-} # It refuses to start without one.
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=endonode]
      interval: 3s
      retries: 20
    volumes: ["postgres:/var/lib/postgresql/data"]

  orthanc:
    image: orthancteam/orthanc
    restart: unless-stopped
    environment:
      ORTHANC__DICOM_AET: PACS
      ORTHANC__REGISTERED_USERS: '{"admin": "${ORTHANC_PASSWORD:?choose a password for Orthanc}"}'
      ORTHANC__DICOM_MODALITIES: '{"endonode": ["ENDONODE", "${NODE_HOST:-node}", 11112]}'
    ports: ["127.0.0.1:4242:4242", "127.0.0.1:8042:8042"]
    volumes: ["orthanc:/var/lib/orthanc/db"]

secrets:
  console.pem: { file: ./console.pem }

volumes: { data: {}, shared: {}, cache: {}, postgres: {}, orthanc: {} }
