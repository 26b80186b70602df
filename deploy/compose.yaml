# A swarm of three: two nodes hold the model, and a gateway without one answers for it.
# docs/install.md has the three commands that start it.
name: pollen

x-node: &node
  build: ..
  init: true
  restart: unless-stopped
  stop_grace_period: 1m

services:
  founder:
    <<: *node
    command:
      - serve
      - sentence-transformers/all-MiniLM-L6-v2
      - --p2p-host=0.0.0.0
      - --announce=/dns4/founder/tcp/4001
    volumes: [founder:/data]
    healthcheck:
      test:
        [
          CMD,
          node,
          -e,
          "fetch('http://127.0.0.1:8000/v2/health/ready').then((r) => process.exit(r.ok ? 0 : 1))",
        ]
      interval: 5s
      start_period: 10m

  replica:
    <<: *node
    command:
      - serve
      - sentence-transformers/all-MiniLM-L6-v2
      - --p2p-host=0.0.0.0
      - --announce=/dns4/replica/tcp/4001
    environment: [POLLEN_JOIN]
    volumes: [replica:/data]

  gateway:
    <<: *node
    command: [serve, --host=0.0.0.0, --p2p-host=0.0.0.0, --announce=/dns4/gateway/tcp/4001]
    environment: [POLLEN_JOIN]
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:8001:8001"]
    volumes: [gateway:/data]

volumes:
  founder:
  replica:
  gateway:
