apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ikada.name" . }}
  {{- include "ikada.metadata" . | nindent 2 }}
data:
  server.properties: |
    {{- /* The first three brokers found the cluster, and the others join through them. */}}
    {{- $seeds := list }}
    {{- range until (min .Values.replicas 3 | int) }}
    {{- $seeds = append $seeds (printf "%s-%d.%s:9093" (include "ikada.name" $) . (include "ikada.domain" $)) }}
    {{- end }}
    listeners={{ include "ikada.protocol" . }}://:9092
    cluster.listen=:9093
    cluster.join={{ join "," $seeds }}
    cluster.secret.file=/etc/ikada/cluster/cluster.secret
    http.listen=:9094
    log.dirs=/var/lib/ikada
    {{- if .Values.tls.enabled }}
    ssl.keystore.location=/etc/ikada/tls/tls.crt
    ssl.key.location=/etc/ikada/tls/tls.key
    http.tls=true
    {{- end }}
    {{- if .Values.auth.enabled }}
    authorizer.class.name=standard
    cluster.admin.user={{ .Values.auth.admin.name }}
    cluster.admin.password.file=/etc/ikada/admin/password
    {{- end }}
    {{- if .Values.racks.enabled }}
    broker.rack=${directory:/etc/ikada/node:rack}
    {{- end }}
    {{- range $key, $value := .Values.config }}
    {{- /* Helm reads each number as a float, which it would print with an exponent, and which is exact only up to 2^53. */}}
    {{- if and (kindIs "float64" $value) (gt (float64 $value) 9007199254740992.0) }}
    {{- fail (printf "config has a number for %s that is too large to be read exactly; put it in quotes" $key) }}
    {{- end }}
    {{ $key }}={{ kindIs "string" $value | ternary (toString $value | replace "\\" "\\\\") (toJson $value) }}
    {{- end }}
