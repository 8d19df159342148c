# PostgreSQL, two replicas, a worker and nginx, at http://localhost:8080/greenroom/. See docs/deployment.md.
name: greenroom

x-greenroom: &greenroom
  build: ..
  restart: unless-stopped
  init: true
  depends_on:
    postgres: {condition: service_healthy}
  environment:
    GREENROOM_DATABASE_URL: postgresql://greenroom:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}@postgres/greenroom
    GREENROOM_SECRET_KEY: ${GREENROOM_SECRET_KEY:?Set GREENROOM_SECRET_KEY}
    GREENROOM_PUBLIC_URL: ${GREENROOM_PUBLIC_URL:-http://localhost:8080/greenroom}
    GREENROOM_ALLOW_HOSTS: ${GREENROOM_ALLOW_HOSTS:-}
    GREENROOM_OIDC_ISSUER: ${GREENROOM_OIDC_ISSUER:-}
    GREENROOM_OIDC_CLIENT_ID: ${GREENROOM_OIDC_CLIENT_ID:-}
    GREENROOM_OIDC_CLIENT_SECRET: ${GREENROOM_OIDC_CLIENT_SECRET:-}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: greenroom
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=greenroom]
      interval: 2s
      retries: 30

  greenroom:
    <<: *greenroom
    command: [serve, --host, 0.0.0.0, --no-browser, --test-runs, "0", --metrics-port, "9100"]
    deploy: {replicas: 2}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/api/v1/ready')"]
      interval: 5s
      retries: 12

  worker:
    <<: *greenroom
    command: [worker]

  proxy:
    image: nginx:stable
    restart: unless-stopped
    # nginx looks the replicas up when it starts, so it restarts with them.
    depends_on:
      greenroom: {condition: service_healthy, restart: true}
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    ports: ["127.0.0.1:8080:8080"]

volumes:
  database:
