# docs/guides/containers.md explains the chart. values.schema.json refuses unknown keys and wrong values.

image:
  # Where you have pushed the Dockerfile's default target. There is no public image, so both are required.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  # The names of Secrets with the registry's credentials.
  pullSecrets: []

# 1, or 3 and more. Decommission a broker before you lower this.
replicas: 3

# Further broker settings, such as num.partitions: 6. They go into a ConfigMap, so give passwords through env.
config: {}
# Further variables for the brokers, as in a pod: for example IKADA_CLUSTER_REMOTE_SECRET_ACCESS_KEY from a Secret.
env: []

clusterSecret:
  # A Secret with the key cluster.secret, from `ikada cluster secret`. Without one, the chart makes it once.
  existingSecret: ""

tls:
  enabled: true
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager writes it. Without one, the chart makes them once.
  existingSecret: ""

auth:
  # Logins with SCRAM, and ACLs. Without them, whoever reaches a broker may do everything.
  enabled: true
  admin:
    name: admin
    # A Secret with the key password. Without one, the chart makes it once.
    existingSecret: ""
  # A job gives these users their passwords and exactly these ACLs, after each install and upgrade. For example:
  #   - name: shop
  #     existingSecret: shop-login     # with the key password; without one, the chart makes it once
  #     acls:
  #       - {topic: orders, operations: [read, write]}
  #       - {group: shop-, prefixed: true, operations: [read]}
  #   - {name: former, removed: true}  # a user who is only left out stays in the cluster
  users: []

racks:
  # Each broker's rack is this label of its node, and the brokers are spread evenly over the racks.
  # It takes a ClusterRole that may get nodes.
  enabled: false
  nodeLabel: topology.kubernetes.io/zone

storage:
  size: 100Gi
  # Empty means the cluster's default class.
  className: ""

# The page cache counts as the pod's memory, so there is no limit.
resources:
  requests: {cpu: "1", memory: 1Gi}

# With false, brokers may share a node, as on a laptop.
oneBrokerPerNode: true
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
podLabels: {}

podDisruptionBudget:
  # Lets an eviction take only one broker at a time.
  enabled: true

serviceMonitor:
  # Needs the Prometheus Operator. With auth, the chart adds the user prometheus, who may describe the cluster.
  enabled: false
  interval: 30s
  labels: {}

clusterDomain: cluster.local
