# Two gateways on one PostgreSQL. Set ONEIRA_TOKEN and POSTGRES_PASSWORD, then `docker compose up`.
x-gateway: &gateway
  build: .
  restart: unless-stopped
  depends_on:
    database:
      condition: service_healthy
  environment:
    ONEIRA_CONFIG: /etc/oneira.json
    ONEIRA_TOKEN: ${ONEIRA_TOKEN:?the token that your application will send}
    PGPASSWORD: ${POSTGRES_PASSWORD:?a password for the database}
  configs:
    - source: settings
      target: /etc/oneira.json
  volumes:
    - home:/data # shared, so that either gateway finds every snapshot

services:
  gateway-1:
    <<: *gateway
    ports: ["127.0.0.1:8765:8765"]
  gateway-2:
    <<: *gateway
    ports: ["127.0.0.1:8766:8765"]
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: oneira
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?a password for the database}
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "oneira"]
      interval: 2s
      retries: 30
    volumes:
      - database:/var/lib/postgresql/data

configs:
  settings:
    content: |
      {
        oneira: { database: "postgresql://oneira@database/oneira" },
        gateway: { auth: { token: "$${ONEIRA_TOKEN}" } },
      }

volumes:
  home:
  database:
