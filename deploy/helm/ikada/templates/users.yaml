{{- $users := include "ikada.users" . | fromJsonArray }}
{{- if $users }}
{{- $name := printf "%s-users" (include "ikada.name" .) }}
{{- $entries := list }}
{{- range $users }}
{{- $entries = append $entries (set (omit . "existingSecret") "passwordFile" (printf "/etc/ikada/passwords/%s" .name)) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  {{- include "ikada.metadata" . | nindent 2 }}
data:
  users.json: {{ toJson $entries | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  {{- include "ikada.metadata" . | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4
  template:
    metadata:
      labels:
        {{- include "ikada.labels" . | nindent 8 }}
        app.kubernetes.io/component: users
    spec:
      {{- include "ikada.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: users
          {{- include "ikada.container" . | nindent 10 }}
          {{- include "ikada.stepResources" . | nindent 10 }}
          args: [container, users, /etc/ikada/users/users.json, --timeout, 2m]
          env:
            - {name: IKADA_BOOTSTRAP_SERVER, value: "{{ include "ikada.bootstrapHost" . }}:9092"}
            {{- include "ikada.clientEnv" . | nindent 12 }}
          volumeMounts:
            - {name: users, mountPath: /etc/ikada/users, readOnly: true}
            - {name: passwords, mountPath: /etc/ikada/passwords, readOnly: true}
            - {name: admin, mountPath: /etc/ikada/admin, readOnly: true}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /etc/ikada/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: users
          configMap: {name: {{ $name }}}
        - name: admin
          secret: {secretName: {{ include "ikada.userSecret" (list . .Values.auth.admin) | quote }}, defaultMode: 0440}
        {{- if .Values.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ include "ikada.tlsSecret" . | quote }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
        - name: passwords
          projected:
            defaultMode: 0440
            sources: [
              {{- range $users }}
              {{- if not .removed }}
              {secret: {name: {{ include "ikada.userSecret" (list $ .) | quote }}, items: [{key: password, path: {{ quote .name }}}]}},
              {{- end }}
              {{- end }}
            ]
{{- end }}
