{{- /*
Each Secret is made once: an upgrade reads it back from the cluster, and an uninstall keeps it, as it keeps the volumes.
A tool that renders the chart without the cluster would make up new values each time. The cluster's secret is therefore
immutable, so that such a tool fails instead of splitting the cluster. So are the certificates, which clients trust,
and the administrator's password, which the brokers read only once.
*/}}
{{- define "ikada.secret" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .name }}
  {{- include "ikada.metadata" .top | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
type: {{ .type | default "Opaque" }}
immutable: {{ .immutable | default false }}
data: {{ (lookup "v1" "Secret" .top.Release.Namespace .name).data | default .data | toJson }}
{{- end }}

{{- if not .Values.clusterSecret.existingSecret }}
{{- $data := dict "cluster.secret" (randAlphaNum 52 | b64enc) }}
{{- include "ikada.secret" (dict "top" . "name" (include "ikada.clusterSecret" .) "data" $data "immutable" true) }}
{{- end }}

{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
{{- $name := include "ikada.name" . }}
{{- $service := printf "%s.%s" $name .Release.Namespace }}
{{- $hosts := list (printf "*.%s" (include "ikada.domain" .)) (include "ikada.bootstrapHost" .) (printf "%s.svc" $service) $service $name "localhost" }}
{{- /* The authority's key is not kept, so it can sign nothing else. */}}
{{- $authority := genCA (printf "%s-ca" $name) 3650 }}
{{- $broker := genSignedCert $name nil $hosts 3650 $authority }}
{{- $data := dict "tls.crt" (b64enc $broker.Cert) "tls.key" (b64enc $broker.Key) "ca.crt" (b64enc $authority.Cert) }}
{{- include "ikada.secret" (dict "top" . "name" (include "ikada.tlsSecret" .) "data" $data "type" "kubernetes.io/tls" "immutable" true) }}
{{- end }}

{{- if .Values.auth.enabled }}
{{- range prepend (include "ikada.users" . | fromJsonArray) .Values.auth.admin }}
{{- if not (or .existingSecret .removed) }}
{{- $data := dict "username" (b64enc .name) "password" (randAlphaNum 32 | b64enc) }}
{{- $isAdmin := eq .name $.Values.auth.admin.name }}
{{- include "ikada.secret" (dict "top" $ "name" (include "ikada.userSecret" (list $ .)) "data" $data "immutable" $isAdmin) }}
{{- end }}
{{- end }}
{{- end }}
