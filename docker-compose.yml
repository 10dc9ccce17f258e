# `docker compose up` builds and starts everything. docs/operations.md has the settings, which a .env file may hold.
name: veilface

x-locked: &locked
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  restart: unless-stopped
  ulimits: {core: 0}
  logging: {driver: local}

x-build: &build
  context: .
  dockerfile: deploy/Dockerfile
  network: ${VEILFACE_BUILD_NETWORK:-default}
  target: service
  args: &build-args
    BASE_IMAGE: ${VEILFACE_BASE_IMAGE:-debian:bookworm-slim}

x-service: &service
  <<: *locked
  build: *build
  stop_grace_period: 30s
  depends_on: &after-secrets
    secrets: {condition: service_healthy}

x-addresses: &addresses
  VEILFACE_PORT: 7000
  VEILFACE_KEYVAULT_ADDRESS: keyvault:7000
  VEILFACE_GPU_CRYPTO_ADDRESS: gpu-crypto:7000

x-models: &models
  # Where `veilface models pull` puts them, and the services look.
  XDG_DATA_HOME: /models

x-gpu-crypto: &gpu-crypto
  <<: *service
  command: [python, -m, veilface_gpucrypto]
  environment: &gpu-crypto-settings
    <<: *addresses
    VEILFACE_PHOTO_SCHEME: ${VEILFACE_PHOTO_SCHEME:-}
  volumes: ["gpu-crypto-secrets:/run/veilface:ro"]
  networks: [services]

x-database: &database
  VEILFACE_DATABASE_URL: postgresql://veilface@postgres/veilface
  VEILFACE_DATABASE_PASSWORD_FILE: /run/veilface/postgres.password

# For a hardware HSM, add VEILFACE_PKCS11_MODULE and the rest here.
x-keys: &keys
  VEILFACE_KEYS_DIR: /keys

services:
  edge:
    <<: *service
    command: [python, -m, veilface_edge]
    environment:
      <<: [*addresses, *models]
      VEILFACE_PORT: 8000
      VEILFACE_CAMERA_PORT: 8743
      VEILFACE_AUTH_RPC_ADDRESS: auth:7000
      VEILFACE_AUTH_HTTP_ADDRESS: auth:7001
      VEILFACE_HTTPS_DIR: ${VEILFACE_HTTPS_DIR:+/https}
      VEILFACE_ALLOWED_ORIGINS: ${VEILFACE_ALLOWED_ORIGINS:-}
      VEILFACE_MAX_REQUESTS: ${VEILFACE_MAX_REQUESTS:-}
      VEILFACE_WELCOME: >-
        Veilface is at http${VEILFACE_HTTPS_DIR:+s}://${VEILFACE_BIND:-127.0.0.1}:${VEILFACE_PUBLIC_PORT:-8000} .
        For the admin key, run: docker compose exec auth cat /run/veilface/admin.key
    ports:
      - ${VEILFACE_BIND:-127.0.0.1}:${VEILFACE_PUBLIC_PORT:-8000}:8000
      - ${VEILFACE_CAMERA_BIND:-127.0.0.1}:${VEILFACE_PUBLIC_CAMERA_PORT:-8743}:8743
    volumes:
      - edge-secrets:/run/veilface:ro
      - ${VEILFACE_MODEL_DIR:-models}:/models/veilface/models:ro
      - ${VEILFACE_HTTPS_DIR:-no-https}:/https:ro
    networks: [front, services]
    depends_on:
      auth: {condition: service_healthy}

  auth:
    <<: *service
    command: [python, -m, veilface_auth]
    environment:
      <<: [*addresses, *models, *database]
      VEILFACE_HTTP_PORT: 7001
      VEILFACE_ADMIN_KEY_FILE: /run/veilface/admin.key
      VEILFACE_REDIS_URL: redis://redis
      VEILFACE_REDIS_PASSWORD_FILE: /run/veilface/redis.password
      VEILFACE_RATE_LIMIT: ${VEILFACE_RATE_LIMIT:-}
      VEILFACE_AUDIT_DAYS: ${VEILFACE_AUDIT_DAYS:-}
      VEILFACE_UNUSED_DAYS: ${VEILFACE_UNUSED_DAYS:-}
      VEILFACE_WEBHOOK_NETWORKS: ${VEILFACE_WEBHOOK_NETWORKS:-}
      VEILFACE_MQTT_URL: ${VEILFACE_MQTT_URL:-}
      # For `docker compose exec auth veilface ...`.
      VEILFACE_URL: http://edge:8000
      VEILFACE_API_KEY_FILE: /run/veilface/admin.key
    volumes:
      - auth-secrets:/run/veilface
      - ${VEILFACE_MODEL_DIR:-models}:/models/veilface/models:ro
    networks: [services, data, outside]
    depends_on:
      model: {condition: service_completed_successfully}
      keyvault: {condition: service_healthy}
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  keyvault:
    <<: *service
    build: {<<: *build, target: keyvault}
    environment:
      <<: *keys
      VEILFACE_PORT: 7000
    volumes: ["keyvault-secrets:/run/veilface:ro", "keys:/keys", "ledger:/keys/ledger"]
    networks: [services]

  gpu-crypto: *gpu-crypto

  postgres:
    <<: *locked
    image: ${VEILFACE_POSTGRES_IMAGE:-postgres:15-bookworm}
    user: postgres
    # From 18 on, the image wants its volume at /var/lib/postgresql, with a folder for each major version. A volume that
    # was made at /var/lib/postgresql/data has the database at its top.
    entrypoint:
      - sh
      - -c
      - |
        export PGDATA=/var/lib/postgresql
        [ -e "$$PGDATA/PG_VERSION" ] || PGDATA="$$PGDATA/$${PG_MAJOR:?}/docker"
        exec docker-entrypoint.sh "$$@"
      - sh
    command: [postgres]
    environment:
      POSTGRES_USER: veilface
      POSTGRES_PASSWORD_FILE: /run/secrets/password
    tmpfs: [/tmp, "/var/run/postgresql:uid=999,gid=999"]
    shm_size: 256m
    volumes: ["postgres-secrets:/run/secrets:ro", "database:/var/lib/postgresql"]
    networks: [data]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, veilface], interval: 5s, start_period: 10m}
    stop_grace_period: 60s
    depends_on: *after-secrets

  redis:
    <<: *locked
    image: ${VEILFACE_REDIS_IMAGE:-redis:7-bookworm}
    user: redis
    command: [redis-server, /run/secrets/redis.conf]
    volumes: ["redis-secrets:/run/secrets:ro"]
    networks: [data]
    healthcheck: {test: [CMD-SHELL, "redis-cli ping | grep -q NOAUTH"], interval: 5s}
    depends_on: *after-secrets

  # Makes passwords and certificates, and stays to renew the certificates. It has no network, and not the HSM's token.
  secrets:
    <<: *locked
    build: *build
    command: [veilface, provision, /secrets, --watch, /tmp/ready]
    network_mode: none
    healthcheck: {test: [CMD, test, -f, /tmp/ready], interval: 2s, start_period: 2m}
    volumes:
      - authority:/secrets/authority
      - edge-secrets:/secrets/edge
      - auth-secrets:/secrets/auth
      - keyvault-secrets:/secrets/keyvault
      - gpu-crypto-secrets:/secrets/gpu-crypto
      - postgres-secrets:/secrets/postgres
      - redis-secrets:/secrets/redis
      - grafana-secrets:/secrets/grafana

  # Gets sface and FaceNet, or whichever it can, unless a ready folder is named. With neither, embeddings are served.
  # Either way, the models get the liveness model if they lack it.
  model:
    <<: *locked
    build: *build
    restart: "no"
    command:
      - sh
      - -c
      - >-
        if [ -n "${VEILFACE_MODEL_DIR:+named}" ] && find /models -name manifest.json -not -path '*/.*' | grep .;
        then veilface models pull liveness || echo "Going on without the liveness model.";
        else veilface models pull || echo "Going on with no face model."; fi
    environment: {<<: *models, TMPDIR: /scratch, HF_ENDPOINT: "${HF_ENDPOINT:-}"}
    healthcheck: {disable: true}
    volumes: ["${VEILFACE_MODEL_DIR:-models}:/models/veilface/models", /scratch]
    networks: [outside]

  # docker compose --profile gpu up --scale gpu-crypto=0
  gpu-crypto-cuda:
    <<: *gpu-crypto
    profiles: [gpu]
    build: {<<: *build, target: extra, args: {<<: *build-args, EXTRA: gpu}}
    environment: {<<: *gpu-crypto-settings, VEILFACE_CRYPTO_BACKEND: cuda}
    networks:
      services: {aliases: [gpu-crypto]}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  # VEILFACE_API_KEY=... docker compose run --rm locust. It leaves its engines and people behind.
  locust:
    <<: *locked
    profiles: [load]
    build: {<<: *build, target: extra, args: {<<: *build-args, EXTRA: loadtest}}
    restart: "no"
    working_dir: /opt/loadtests
    entrypoint: [locust, -f, loadtests/locustfile.py, --host, "http://edge:8000", --headless, --only-summary]
    command: ["--users=${VEILFACE_LOAD_USERS:-10}", --spawn-rate=10, --run-time=30, --stop-timeout=30, Door]
    environment: {VEILFACE_API_KEY: "${VEILFACE_API_KEY:-}"}
    healthcheck: {disable: true}
    networks: [front]

  # Backups, and restores and moves of the keys while the rest is down. The one container that sees both the data and the keys.
  maintenance:
    <<: *locked
    profiles: [maintenance]
    build: {<<: *build, target: keyvault}
    restart: "no"
    entrypoint: [veilface]
    working_dir: /tmp
    environment: {<<: [*database, *keys], TMPDIR: /scratch}
    healthcheck: {disable: true}
    volumes: ["auth-secrets:/run/veilface:ro", "keys:/keys", "ledger:/keys/ledger", /scratch]
    networks: [data]
    depends_on:
      postgres: {condition: service_healthy}

  prometheus:
    <<: *locked
    profiles: [monitoring]
    image: ${VEILFACE_PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    volumes: ["./deploy/monitoring/prometheus:/etc/prometheus:ro", "metrics:/prometheus"]
    networks: [services, monitoring]

  grafana:
    <<: *locked
    profiles: [monitoring]
    image: ${VEILFACE_GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      # It would otherwise fetch plugins, their signing keys and news from grafana.com. The dashboard needs none.
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana-secrets:/run/secrets:ro
      - ./deploy/monitoring/grafana:/etc/grafana/provisioning:ro
      - dashboards:/var/lib/grafana
    networks: [monitoring]
    depends_on: *after-secrets

networks:
  front: {}
  # For webhooks, doors' relays and brokers, and the models' download.
  outside: {}
  monitoring: {}
  services: {internal: true}
  data: {internal: true}

volumes:
  authority: {}
  auth-secrets: {}
  edge-secrets: {}
  gpu-crypto-secrets: {}
  keyvault-secrets: {}
  postgres-secrets: {}
  redis-secrets: {}
  grafana-secrets: {}
  database: {}
  keys: {}
  ledger: {}
  models: {}
  no-https: {}
  metrics: {}
  dashboards: {}
