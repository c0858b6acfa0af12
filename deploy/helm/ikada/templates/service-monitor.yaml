{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "ikada.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (include "ikada.labels" . | fromYaml) (.Values.serviceMonitor.labels | default dict) | toJson }}
spec:
  # Only the Service with the brokers' own names has all of these labels. It also lists brokers that are not ready.
  selector:
    matchLabels:
      {{- include "ikada.brokerLabels" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      scheme: {{ .Values.tls.enabled | ternary "https" "http" }}
      {{- if .Values.tls.enabled }}
      tlsConfig:
        serverName: {{ include "ikada.bootstrapHost" . }}
        ca:
          secret: {name: {{ include "ikada.tlsSecret" . | quote }}, key: ca.crt}
      {{- end }}
      {{- if .Values.auth.enabled }}
      {{- $login := include "ikada.userSecret" (list . (dict "name" "prometheus")) }}
      basicAuth:
        username: {name: {{ $login }}, key: username}
        password: {name: {{ $login }}, key: password}
      {{- end }}
{{- end }}
