# PostgreSQL and Redis from Debian's packages, for a machine that reaches no image registry.
# Each takes the settings that docker-compose.yml gives the official image.
ARG BASE_IMAGE

FROM ${BASE_IMAGE} AS postgres
RUN useradd --uid 999 --user-group postgres && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends postgresql \
 && ln -s /usr/lib/postgresql/*/bin/* /usr/local/bin/ \
 && rm -r /var/lib/postgresql && install -d -o postgres -m 1777 /var/lib/postgresql
RUN printf '%s\n' '#!/bin/sh -e' 'if [ ! -s "$PGDATA/PG_VERSION" ]; then' \
      'initdb --encoding=UTF8 --username="$POSTGRES_USER" --pwfile="$POSTGRES_PASSWORD_FILE"' \
      'echo "host all all all scram-sha-256" >> "$PGDATA/pg_hba.conf"' \
      'echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres' \
      'fi' 'exec "$@" -h "*"' > /usr/local/bin/docker-entrypoint.sh \
 && chmod +x /usr/local/bin/docker-entrypoint.sh
ENV PG_MAJOR=15
STOPSIGNAL SIGINT

FROM ${BASE_IMAGE} AS redis
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends redis-server
