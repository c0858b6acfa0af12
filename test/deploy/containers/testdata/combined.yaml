# Three nodes, each of which is both broker and controller.
x-broker: &broker
  CLUSTER_ID: q1Sh-9_ISia_zwGINzRvyQ
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_LISTENERS: HOST://:9092,DOCKER://:19092,CONTROLLER://:9093
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,DOCKER:PLAINTEXT,CONTROLLER:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: DOCKER
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka-1:9093,2@kafka-2:9093,3@kafka-3:9093

services:
  kafka-1:
    ports: ["29092:9092"]
    volumes: ["kafka-1:/var/lib/kafka/data"]
    environment:
      <<: *broker
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:29092,DOCKER://kafka-1:19092
  kafka-2:
    ports: ["39092:9092"]
    volumes: ["kafka-2:/var/lib/kafka/data"]
    environment:
      <<: *broker
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:39092,DOCKER://kafka-2:19092
  kafka-3:
    ports: ["49092:9092"]
    volumes: ["kafka-3:/var/lib/kafka/data"]
    environment:
      <<: *broker
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:49092,DOCKER://kafka-3:19092
