{{- $name := include "ikada.name" . }}
# Clients start here, and reach only brokers that are ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  {{- include "ikada.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "ikada.brokerLabels" . | nindent 4 }}
  ports:
    - {name: kafka, port: 9092}
    - {name: http, port: 9094}
---
# This gives each broker a name. Brokers must find each other in order to become ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-brokers
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "ikada.brokerLabels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "ikada.brokerLabels" . | nindent 4 }}
  ports:
    - {name: kafka, port: 9092}
    - {name: cluster, port: 9093}
    - {name: http, port: 9094}
