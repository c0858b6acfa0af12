apiVersion: v2
name: ikada
description: A cluster of Ikada, the Kafka-compatible broker
type: application
version: 0.1.0
# A broker's ID is its pod's index, which is a label from 1.28 on.
kubeVersion: ">=1.28.0-0"
