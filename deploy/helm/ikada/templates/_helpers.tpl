{{/* The name of the StatefulSet and of the Service for clients. Every other name begins with it. */}}
{{- define "ikada.name" -}}
{{ contains "ikada" .Release.Name | ternary .Release.Name (printf "%s-ikada" .Release.Name) }}
{{- end }}

{{/* The domain in which each broker has a name. */}}
{{- define "ikada.domain" -}}
{{ include "ikada.name" . }}-brokers.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{- define "ikada.bootstrapHost" -}}
{{ include "ikada.name" . }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{- define "ikada.protocol" -}}
{{ if .Values.auth.enabled }}SASL_{{ end }}{{ .Values.tls.enabled | ternary "SSL" "PLAINTEXT" }}
{{- end }}

{{- define "ikada.labels" -}}
app.kubernetes.io/name: ikada
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ikada.brokerLabels" -}}
{{ include "ikada.labels" . }}
app.kubernetes.io/component: broker
{{- end }}

{{- define "ikada.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "ikada.labels" . | nindent 2 }}
{{- end }}

{{- define "ikada.clusterSecret" -}}
{{ .Values.clusterSecret.existingSecret | default (printf "%s-cluster" (include "ikada.name" .)) }}
{{- end }}

{{- define "ikada.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" (include "ikada.name" .)) }}
{{- end }}

{{/* The Secret with a user's password. It takes a list of the top context and the user. */}}
{{- define "ikada.userSecret" -}}
{{ (last .).existingSecret | default (printf "%s-user-%s" (include "ikada.name" (first .)) (last .).name) }}
{{- end }}

{{/* The users whom the job manages, as a JSON array. */}}
{{- define "ikada.users" -}}
{{- $users := .Values.auth.users }}
{{- if and .Values.auth.enabled .Values.serviceMonitor.enabled }}
{{- $users = append $users (dict "name" "prometheus" "acls" (list (dict "cluster" true "operations" (list "describe")))) }}
{{- end }}
{{- toJson $users }}
{{- end }}

{{/* What the brokers' pods and the job's have in common. */}}
{{- define "ikada.pod" -}}
enableServiceLinks: false
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "ikada.container" -}}
image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The variables with which the ikada command acts as the administrator. */}}
{{- define "ikada.clientEnv" -}}
{{- if .Values.tls.enabled }}
- {name: IKADA_CLIENT_TLS_CA, value: /etc/ikada/tls/ca.crt}
{{- end }}
{{- if .Values.auth.enabled }}
- {name: IKADA_CLIENT_USER, value: {{ quote .Values.auth.admin.name }}}
- {name: IKADA_CLIENT_PASSWORD_FILE, value: /etc/ikada/admin/password}
{{- end }}
{{- end }}

{{/* The resources of the steps that end within moments. */}}
{{- define "ikada.stepResources" -}}
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 256Mi}
{{- end }}
