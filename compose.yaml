# Three NATS servers and three nodes, with three copies of everything. See docs/operating.md.
x-nats: &nats
  image: soapbox
  entrypoint: [nats-server, --config, /etc/nats/nats.conf]
  environment:
    SOAPBOX_NODE_PASSWORD: ${SOAPBOX_NODE_PASSWORD:?choose letters and digits, with a letter first}
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8222/healthz"]
  restart: unless-stopped

x-node: &node
  image: soapbox
  command: [serve, --replicas, "3", --nats-url, "nats://nats1:4222,nats://nats2:4222,nats://nats3:4222"]
  environment:
    SOAPBOX_NODE_PASSWORD: ${SOAPBOX_NODE_PASSWORD}
    SOAPBOX_TOKEN: ${SOAPBOX_TOKEN:?choose a long random token for the user admin}
    SOAPBOX_SITE: compose
  depends_on: [nats1, nats2, nats3]
  # A node needs up to 15 seconds to hand its work over.
  stop_grace_period: 20s
  restart: unless-stopped

services:
  nats1:
    <<: *nats
    build: .
    hostname: nats1
    volumes: ["./packaging/compose:/etc/nats:ro", "nats1:/data"]
    ports: ["127.0.0.1:4222:4222"]
  nats2:
    <<: *nats
    hostname: nats2
    volumes: ["./packaging/compose:/etc/nats:ro", "nats2:/data"]
    ports: ["127.0.0.1:4223:4222"]
  nats3:
    <<: *nats
    hostname: nats3
    volumes: ["./packaging/compose:/etc/nats:ro", "nats3:/data"]
    ports: ["127.0.0.1:4224:4222"]
  node1:
    <<: *node
    hostname: node1
    ports: ["127.0.0.1:8080:8080"]
  node2:
    <<: *node
    hostname: node2
    ports: ["127.0.0.1:8081:8080"]
  node3:
    <<: *node
    hostname: node3
    ports: ["127.0.0.1:8082:8080"]

volumes:
  nats1:
  nats2:
  nats3:
