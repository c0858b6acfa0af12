# Three brokers without TLS or logins, for Kubernetes 1.28 or later; deploy/helm/ikada has those.
# Clients use ikada:9092. Set the image, and first:
#   ikada cluster secret cluster.secret
#   kubectl create secret generic ikada --from-file cluster.secret
apiVersion: v1
kind: Service
metadata:
  name: ikada
spec:
  clusterIP: None
  # Brokers must find each other in order to become ready.
  publishNotReadyAddresses: true
  selector: {app: ikada}
  ports:
    - {name: kafka, port: 9092}
    - {name: cluster, port: 9093}
    - {name: http, port: 9094}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ikada
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: ikada}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ikada
spec:
  serviceName: ikada
  replicas: 3
  # No broker is ready until the others run.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: ikada}
  template:
    metadata:
      labels: {app: ikada}
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: ikada}
      containers:
        - name: ikada
          image: ikada
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: IKADA_BROKER_ID
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
            - {name: IKADA_ADVERTISED_LISTENERS, value: "PLAINTEXT://$(POD).ikada.$(NAMESPACE).svc:9092"}
            - {name: IKADA_CLUSTER_LISTEN, value: "0.0.0.0:9093"}
            - {name: IKADA_CLUSTER_ADVERTISE, value: "$(POD).ikada:9093"}
            - {name: IKADA_CLUSTER_JOIN, value: "ikada-0.ikada:9093,ikada-1.ikada:9093,ikada-2.ikada:9093"}
            - {name: IKADA_CLUSTER_SECRET_FILE, value: /etc/ikada/cluster.secret}
          ports:
            - {name: kafka, containerPort: 9092}
            - {name: cluster, containerPort: 9093}
            - {name: http, containerPort: 9094}
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 2
          resources:
            # The page cache counts as the pod's memory, so there is no limit.
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/ikada}
            - {name: secret, mountPath: /etc/ikada, readOnly: true}
      volumes:
        - name: secret
          secret: {secretName: ikada, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
