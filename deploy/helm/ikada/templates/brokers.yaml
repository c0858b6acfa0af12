{{- $name := include "ikada.name" . }}
{{- $scheme := .Values.tls.enabled | ternary "HTTPS" "HTTP" }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  {{- include "ikada.metadata" . | nindent 2 }}
spec:
  serviceName: {{ $name }}-brokers
  replicas: {{ int .Values.replicas }}
  # No broker is ready until the others run. An upgrade still replaces them one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "ikada.brokerLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ikada.brokerLabels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # A change of the settings restarts the brokers.
        checksum/settings: {{ include (print .Template.BasePath "/settings.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "ikada.pod" . | nindent 6 }}
      serviceAccountName: {{ $name }}
      terminationGracePeriodSeconds: 300
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- if .Values.oneBrokerPerNode }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "ikada.brokerLabels" . | nindent 18 }}
      {{- end }}
      {{- if .Values.racks.enabled }}
      topologySpreadConstraints:
        - topologyKey: {{ quote .Values.racks.nodeLabel }}
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels:
              {{- include "ikada.brokerLabels" . | nindent 14 }}
      initContainers:
        - name: rack
          {{- include "ikada.container" . | nindent 10 }}
          {{- include "ikada.stepResources" . | nindent 10 }}
          args: [container, rack, $(NODE), {{ quote .Values.racks.nodeLabel }}, /etc/ikada/account, /etc/ikada/node/rack]
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          volumeMounts:
            - {name: account, mountPath: /etc/ikada/account, readOnly: true}
            - {name: node, mountPath: /etc/ikada/node}
      {{- end }}
      containers:
        - name: ikada
          {{- include "ikada.container" . | nindent 10 }}
          args: [serve, /etc/ikada/settings/server.properties]
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: IKADA_BROKER_ID
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
            - {name: IKADA_ADVERTISED_LISTENERS, value: "{{ include "ikada.protocol" . }}://$(POD).{{ include "ikada.domain" . }}:9092"}
            - {name: IKADA_CLUSTER_ADVERTISE, value: "$(POD).{{ include "ikada.domain" . }}:9093"}
            - {name: IKADA_BOOTSTRAP_SERVER, value: "$(POD).{{ include "ikada.domain" . }}:9092"}
            {{- include "ikada.clientEnv" . | nindent 12 }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: kafka, containerPort: 9092}
            - {name: cluster, containerPort: 9093}
            - {name: http, containerPort: 9094}
          livenessProbe:
            httpGet: {path: /health/live, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{ .Values.resources | default dict | toJson }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/ikada}
            - {name: settings, mountPath: /etc/ikada/settings, readOnly: true}
            - {name: cluster, mountPath: /etc/ikada/cluster, readOnly: true}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /etc/ikada/tls, readOnly: true}
            {{- end }}
            {{- if .Values.auth.enabled }}
            - {name: admin, mountPath: /etc/ikada/admin, readOnly: true}
            {{- end }}
            {{- if .Values.racks.enabled }}
            - {name: node, mountPath: /etc/ikada/node, readOnly: true}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ $name }}}
        - name: cluster
          secret: {secretName: {{ include "ikada.clusterSecret" . | quote }}, defaultMode: 0440}
        {{- if .Values.tls.enabled }}
        - name: tls
          secret: {secretName: {{ include "ikada.tlsSecret" . | quote }}, defaultMode: 0440}
        {{- end }}
        {{- if .Values.auth.enabled }}
        - name: admin
          secret: {secretName: {{ include "ikada.userSecret" (list . .Values.auth.admin) | quote }}, defaultMode: 0440}
        {{- end }}
        {{- if .Values.racks.enabled }}
        - name: node
          emptyDir: {}
        # Only the step that reads the rack gets the account's token.
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.storage.size }}}
