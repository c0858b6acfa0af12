# Three brokers for development. Clients on the host use localhost:19092, and the console is at
# http://localhost:19094. Other containers of this project use ikada1:9092.
name: ikada

x-broker: &broker
  build: ..
  restart: on-failure
  stop_grace_period: 1m
  healthcheck:
    test: [CMD, /usr/bin/ikada, cluster, health, -b, "localhost:9092", --skip-listener, host]
    interval: 10s

x-settings: &settings
  IKADA_LISTENERS: INTERNAL://0.0.0.0:9092,HOST://0.0.0.0:9095
  IKADA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT
  IKADA_CLUSTER_LISTEN: 0.0.0.0:9093
  IKADA_CLUSTER_JOIN: ikada1:9093,ikada2:9093,ikada3:9093
  # The cluster port is not published. Anywhere but on a developer's machine, give it a secret.
  IKADA_CLUSTER_INSECURE: "true"

services:
  ikada1:
    <<: *broker
    environment:
      <<: *settings
      IKADA_BROKER_ID: "1"
      IKADA_ADVERTISED_LISTENERS: INTERNAL://ikada1:9092,HOST://localhost:19092
      IKADA_CLUSTER_ADVERTISE: ikada1:9093
    ports: ["127.0.0.1:19092:9095", "127.0.0.1:19094:9094"]
    volumes: ["ikada1:/var/lib/ikada"]
  ikada2:
    <<: *broker
    environment:
      <<: *settings
      IKADA_BROKER_ID: "2"
      IKADA_ADVERTISED_LISTENERS: INTERNAL://ikada2:9092,HOST://localhost:29092
      IKADA_CLUSTER_ADVERTISE: ikada2:9093
    ports: ["127.0.0.1:29092:9095", "127.0.0.1:29094:9094"]
    volumes: ["ikada2:/var/lib/ikada"]
  ikada3:
    <<: *broker
    environment:
      <<: *settings
      IKADA_BROKER_ID: "3"
      IKADA_ADVERTISED_LISTENERS: INTERNAL://ikada3:9092,HOST://localhost:39092
      IKADA_CLUSTER_ADVERTISE: ikada3:9093
    ports: ["127.0.0.1:39092:9095", "127.0.0.1:39094:9094"]
    volumes: ["ikada3:/var/lib/ikada"]

volumes: {ikada1: {}, ikada2: {}, ikada3: {}}
