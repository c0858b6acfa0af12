{{- /* The mistakes that values.schema.json cannot see, or could not explain. This file renders nothing. */}}
{{- if not (and .Values.image.repository .Values.image.tag) }}
{{- fail "set image.repository and image.tag to where you have pushed the image of 'docker build .'" }}
{{- end }}
{{- if regexMatch ":[^/]*$" .Values.image.repository }}
{{- fail (printf "image.repository %s ends in a tag; put that in image.tag" .Values.image.repository) }}
{{- end }}
{{- if eq (int .Values.replicas) 2 }}
{{- fail "replicas must be 1, or 3 and more: two brokers cannot keep a majority when one is down" }}
{{- end }}
{{- $name := include "ikada.name" . }}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,44}$" $name) }}
{{- fail (printf "the release's name gives the name %q, which must begin with a letter, have no dot, and have up to 45 characters" $name) }}
{{- end }}

{{- $managed := list "broker\\.id" "node\\.id" "log\\.dirs?" "metadata\\.log\\.dir" "listeners" "advertised\\..*" "host\\.name" "port" }}
{{- $managed = concat $managed (list "listener\\.security\\.protocol\\.map" "process\\.roles" "controller\\.(listener|quorum)\\..*") }}
{{- $managed = concat $managed (list "cluster\\.(listen|advertise|join|insecure|secret.*|admin\\..*)" "http\\.(listen|tls)") }}
{{- $managed = concat $managed (list "authorizer\\.class\\.name" "ssl\\.key.*" "broker\\.rack") }}
{{- range $key, $value := .Values.config }}
{{- if kindIs "map" $value }}
{{- fail (printf "config has keys nested under %s; write each setting as one key with dots, which --set needs escaped: --set 'config.num\\.partitions=6'" $key) }}
{{- end }}
{{- if kindIs "slice" $value }}
{{- fail (printf "config has a list for %s; write it as one text with commas" $key) }}
{{- end }}
{{- if regexMatch (printf "^(%s)$" (join "|" $managed)) $key }}
{{- fail (printf "config has %s, which the chart sets from its other values" $key) }}
{{- end }}
{{- if and (regexMatch "(password|secret\\.access\\.key|jaas\\.config)$" $key) (not (contains "${" (toString $value))) }}
{{- fail (printf "config has %s, which is a secret and would be kept in a ConfigMap; give it through env, from a Secret" $key) }}
{{- end }}
{{- end }}
{{- $mechanisms := get .Values.config "sasl.enabled.mechanisms" | toString }}
{{- if and .Values.auth.enabled $mechanisms (not (contains "SCRAM-SHA-512" $mechanisms)) }}
{{- fail "sasl.enabled.mechanisms in config must include SCRAM-SHA-512, with which the administrator logs in" }}
{{- end }}
{{- range $key, $_ := .Values.podLabels }}
{{- if hasKey (include "ikada.brokerLabels" $ | fromYaml) $key }}
{{- fail (printf "podLabels has %s, by which the chart selects its pods" $key) }}
{{- end }}
{{- end }}

{{- if and .Values.tls.existingSecret (not .Values.tls.enabled) }}
{{- fail "tls.existingSecret needs tls.enabled" }}
{{- end }}
{{- if and (or .Values.auth.users .Values.auth.admin.existingSecret) (not .Values.auth.enabled) }}
{{- fail "auth.users and auth.admin.existingSecret need auth.enabled" }}
{{- end }}
{{- if and .Values.serviceMonitor.enabled .Values.auth.enabled (not .Values.tls.enabled) }}
{{- fail "serviceMonitor with auth needs tls.enabled, because the HTTP port takes no password in the clear" }}
{{- end }}
{{- $taken := list .Values.auth.admin.name }}
{{- range include "ikada.users" . | fromJsonArray }}
{{- if has .name $taken }}
{{- fail (printf "the user %s appears twice among auth.users, auth.admin and the serviceMonitor's user" .name) }}
{{- end }}
{{- $taken = append $taken .name }}
{{- end }}
