# Prometheus rules. Scrape each cluster as a job of its own, whose name starts with ikada.
groups:
  - name: ikada
    rules:
      - alert: IkadaBrokerUnreachable
        expr: up{job=~"ikada.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: "Check that the broker runs, and read its log."
      - alert: IkadaBrokerNotReady
        expr: ikada_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not become ready"
          description: "Its /health/ready says what it waits for."
      - alert: IkadaNoController
        expr: max by (job) (ikada_active_controller) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The cluster has no controller"
          description: "Start a majority of the voters. Until then nothing can fail over."
      - alert: IkadaOfflinePartitions
        expr: max by (job) (ikada_offline_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions have no leader"
          description: "Start the brokers that hold their replicas."
      - alert: IkadaUnderMinISR
        expr: max by (job) (ikada_under_min_isr_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions refuse writes with acks=all"
          description: "Start the brokers that hold the missing replicas."
      - alert: IkadaUnderReplicated
        expr: max by (job) (ikada_under_replicated_partitions) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions have a replica out of sync"
          description: "Run ikada cluster health."
      - alert: IkadaVoterDown
        expr: max by (job) (ikada_raft_voters - ikada_raft_live_voters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} voters are down, and no broker has taken their place"
          description: "Start them, or add a broker."
      - alert: IkadaUncleanElection
        expr: sum by (job) (increase(ikada_unclean_elections_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "A leader was elected that may lack acknowledged records"
          description: "The controller's log names the partitions."
      - alert: IkadaISRFlapping
        expr: sum by (job) (changes(ikada_isr_shrinks_total[30m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "Replicas keep falling out of sync"
          description: "Check the brokers' disks and network."
      - alert: IkadaControllerFlapping
        expr: max by (job) (changes(ikada_raft_term[30m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "The controller keeps changing"
          description: "Check the voters' disks and network."
      - alert: IkadaGossipIncomplete
        expr: ikada_gossip_members < ignoring (state) ikada_brokers{state="live"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not reach every live broker"
          description: "Check that the cluster port is open between all brokers."
      - alert: IkadaDamagedReplicas
        expr: ikada_damaged_replicas > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value }} corrupt replicas that are not repaired"
          description: "Check its disk, and that another replica is up. 'ikada cluster health' names them."
      - alert: IkadaUnrepairableCorruption
        expr: ikada_corrupt_offset{unrepairable="true"} >= 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Partition {{ $labels.partition }} of {{ $labels.topic }} is corrupt at offset {{ $value | printf \"%.0f\" }}, and consumers stop there"
          description: "No replica in sync has the batch. Run 'ikada topic repair {{ $labels.topic }} --partition {{ $labels.partition }}'."
      - alert: IkadaLogDirOffline
        expr: ikada_log_dir_offline == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} has failed or is missing"
          description: "Mount, repair or replace its disk, and restart the broker. ikada cluster health names the cause."
      - alert: IkadaOfflineReplicas
        expr: ikada_offline_replicas > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use the logs of {{ $value }} replicas"
          description: "Run ikada cluster health."
      - alert: IkadaDiskFilling
        expr: ikada_disk_usable_bytes / ikada_disk_size_bytes < 0.15
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} free"
          description: "Shorten retention, or add a broker and rebalance. A full disk refuses writes."
      - alert: IkadaDiskFull
        expr: ikada_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} is full, and its replicas take no new records"
          description: "Free some space, delete topics or lower their retention."
      - alert: IkadaDiskSlow
        expr: avg_over_time(ikada_disk_slow[5m]) > 0.2
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.dir }} on {{ $labels.instance }} hangs or is very slow"
          description: "Check the disk, and what else is using it."
      - alert: IkadaProduceErrors
        expr: sum by (job, error) (rate(ikada_request_errors_total{api="Produce"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Producers keep getting {{ $labels.error }}"
          description: "Run ikada cluster health, and read the producers' logs."
      - alert: IkadaSlowProduce
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(ikada_request_duration_seconds_bucket{api="Produce"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One write in a hundred to {{ $labels.instance }} takes over a second"
          description: "Check its disk and its followers."
      - alert: IkadaGroupFallingBehind
        expr: max by (job, group, topic) (ikada_group_lag_records) > 10000 and max by (job, group, topic) (deriv(ikada_group_lag_records[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} falls further behind on {{ $labels.topic }}"
          description: "Check its consumers, or add some."
      - alert: IkadaGroupLagUnknown
        expr: ikada_group_lag_complete == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot find out the lag of some of its groups"
          description: "A group that falls behind there raises no alert. Look for a partition whose leader is missing or silent."
      - alert: IkadaBackupBehind
        expr: max by (job) (ikada_backup_lag_seconds > ikada_backup_interval_seconds)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The backup is {{ $value | humanizeDuration }} behind"
          description: "A restore would lose what it lacks, and tiered topics are filling the brokers' disks. 'ikada backup status' says why."
      - alert: IkadaBackupFailing
        expr: max by (job) (ikada_backup_problems) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The backup has a problem that lasts"
          description: "'ikada backup status' says what it is."
      - alert: IkadaLinkBehind
        expr: max by (job, link) (ikada_link_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Link {{ $labels.link }} has been behind its source for {{ $value | humanizeDuration }}"
          description: "A failover would lose what it lacks. Run 'ikada link describe {{ $labels.link }}': it may be paused, throttled or still on its first copy."
      - alert: IkadaLinkHalted
        expr: sum by (job, link) (ikada_link_partitions{state="halted"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of link {{ $labels.link }} have halted"
          description: "The source has lost records or created a topic again, so the mirror may have the only copy. 'ikada link describe {{ $labels.link }}' says which."
      - alert: IkadaLinkFailing
        expr: max by (job, link) (ikada_link_problems) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Link {{ $labels.link }} has a problem that lasts"
          description: "'ikada link describe {{ $labels.link }}' says what it is."
