# A hub on PostgreSQL. docs/deploy.md has the steps: a password in .env, the first token, and then `up`.
name: headwater

x-headwater: &headwater
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    database:
      condition: service_healthy
  environment:
    HEADWATER_HUB: postgresql://headwater@database/headwater
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Put a password in .env, as docs/deploy.md shows}
    # The first container to seal makes it, and the others find it on the volume.
    HEADWATER_KEY_FILE: /var/lib/headwater/signing.key
  env_file:
    - path: headwater.env
      required: false
  volumes:
    - state:/var/lib/headwater

services:
  database:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: headwater
      POSTGRES_PASSWORD: *password
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on a socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, headwater]
      interval: 3s
      retries: 40
    volumes:
      - database:/var/lib/postgresql/data

  hub:
    <<: *headwater
    ports:
      - ${PUBLISHED_AT:-127.0.0.1:8000}:8000

  consumer:
    <<: *headwater
    profiles: [kafka]
    command: [consume, --topic, "${KAFKA_TOPIC:-openlineage}"]
    healthcheck:
      disable: true

  sync:
    <<: *headwater
    profiles: [sync]
    command: [sync, --follow]
    working_dir: /sources
    volumes:
      - state:/var/lib/headwater
      - ${SOURCES:-./sources}:/sources:ro
    healthcheck:
      disable: true

volumes:
  database:
  state:
