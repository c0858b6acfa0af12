# For promtool test rules. A healthy cluster raises nothing; a sick one raises the alerts.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="ikada",instance="a"}', values: 1x60}
      - {series: 'up{job="other",instance="a"}', values: 0x60}
      - {series: 'ikada_active_controller{job="ikada",instance="a"}', values: 1x60}
      - {series: 'ikada_active_controller{job="ikada",instance="b"}', values: 0x60}
      - {series: 'ikada_under_replicated_partitions{job="ikada",instance="a"}', values: 0x55 40x5}
      - {series: 'ikada_isr_shrinks_total{job="ikada",instance="a"}', values: 0x55 4000x5}
      - {series: 'ikada_group_lag_records{job="ikada",instance="a",group="g",topic="t"}', values: 900000-1000x60}
      - {series: 'ikada_link_lag_seconds{job="ikada",instance="a",link="l",topic="t"}', values: 0x56 60+60x3}
      - {series: 'ikada_link_partitions{job="ikada",instance="a",link="l",state="copying"}', values: 9x60}
      - {series: 'ikada_link_partitions{job="ikada",instance="a",link="l",state="halted"}', values: 0x60}
      - {series: 'ikada_link_problems{job="ikada",instance="a",link="l"}', values: 0x56 1x3}
      - {series: 'ikada_backup_lag_seconds{job="ikada",instance="a"}', values: 200x56 400x3}
      - {series: 'ikada_backup_interval_seconds{job="ikada",instance="a"}', values: 300x60}
      - {series: 'ikada_backup_problems{job="ikada",instance="a"}', values: 0x50 1x9}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 60m, exp_samples: []}
  - interval: 1m
    input_series:
      - {series: 'up{job="ikada",instance="b"}', values: 0x60}
      - {series: 'ikada_active_controller{job="ikada",instance="a"}', values: 0x60}
      - {series: 'ikada_ready{job="ikada",instance="a"}', values: 0x60}
      - {series: 'ikada_offline_partitions{job="ikada",instance="a"}', values: 1x60}
      - {series: 'ikada_under_min_isr_partitions{job="ikada",instance="a"}', values: 1x60}
      - {series: 'ikada_under_replicated_partitions{job="ikada",instance="a"}', values: 1x60}
      - {series: 'ikada_raft_voters{job="ikada",instance="a"}', values: 3x60}
      - {series: 'ikada_raft_live_voters{job="ikada",instance="a"}', values: 2x60}
      - {series: 'ikada_unclean_elections_total{job="ikada",instance="a"}', values: 0x55 1x5}
      - {series: 'ikada_isr_shrinks_total{job="ikada",instance="a"}', values: 0+1x60}
      - {series: 'ikada_raft_term{job="ikada",instance="a"}', values: 0+1x60}
      - {series: 'ikada_gossip_members{job="ikada",instance="a"}', values: 1x60}
      - {series: 'ikada_brokers{job="ikada",instance="a",state="live"}', values: 2x60}
      - {series: 'ikada_damaged_replicas{job="ikada",instance="a"}', values: 1x60}
      - {series: 'ikada_corrupt_offset{job="ikada",instance="a",topic="t",partition="0",unrepairable="true"}', values: 0x60}
      - {series: 'ikada_disk_usable_bytes{job="ikada",instance="a",dir="d"}', values: 1x60}
      - {series: 'ikada_disk_full{job="ikada",instance="a",dir="d"}', values: 1x60}
      - {series: 'ikada_disk_slow{job="ikada",instance="a",dir="d"}', values: 1x60}
      - {series: 'ikada_disk_size_bytes{job="ikada",instance="a",dir="d"}', values: 10x60}
      - {series: 'ikada_request_errors_total{job="ikada",instance="a",api="Produce",error="E"}', values: 0+100x60}
      - {series: 'ikada_request_duration_seconds_bucket{job="ikada",instance="a",api="Produce",le="1"}', values: 0+90x60}
      - {series: 'ikada_request_duration_seconds_bucket{job="ikada",instance="a",api="Produce",le="10"}', values: 0+100x60}
      - {series: 'ikada_request_duration_seconds_bucket{job="ikada",instance="a",api="Produce",le="+Inf"}', values: 0+100x60}
      - {series: 'ikada_group_lag_records{job="ikada",instance="a",group="g",topic="t"}', values: 20000+1000x60}
      - {series: 'ikada_group_lag_complete{job="ikada",instance="a"}', values: 0x60}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 60m
        exp_samples: [{labels: "{}", value: 20}]
  # The backup raises each alert once, however many brokers are behind.
  - interval: 1m
    input_series:
      - {series: 'ikada_backup_lag_seconds{job="ikada",instance="a"}', values: 0+60x20}
      - {series: 'ikada_backup_lag_seconds{job="ikada",instance="b"}', values: 0+60x20}
      - {series: 'ikada_backup_interval_seconds{job="ikada",instance="a"}', values: 300x20}
      - {series: 'ikada_backup_interval_seconds{job="ikada",instance="b"}', values: 300x20}
      - {series: 'ikada_backup_problems{job="ikada",instance="a"}', values: 1x20}
      - {series: 'ikada_backup_problems{job="ikada",instance="b"}', values: 2x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing",alertname=~"IkadaBackup.*"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="IkadaBackupBehind"}', value: 1}
          - {labels: '{alertname="IkadaBackupFailing"}', value: 1}
  # A link raises each alert once, however many brokers and topics have a part in it.
  - interval: 1m
    input_series:
      - {series: 'ikada_link_lag_seconds{job="ikada",instance="a",link="l",topic="t"}', values: 0+60x20}
      - {series: 'ikada_link_lag_seconds{job="ikada",instance="b",link="l",topic="u"}', values: 0+60x20}
      - {series: 'ikada_link_lag_seconds{job="ikada",instance="a",link="well",topic="v"}', values: 0x20}
      - {series: 'ikada_link_partitions{job="ikada",instance="a",link="l",state="halted"}', values: 0x20}
      - {series: 'ikada_link_partitions{job="ikada",instance="b",link="l",state="halted"}', values: 2x20}
      - {series: 'ikada_link_problems{job="ikada",instance="a",link="l"}', values: 1x20}
      - {series: 'ikada_link_problems{job="ikada",instance="b",link="l"}', values: 2x20}
    promql_expr_test:
      - expr: count by (alertname, link) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="IkadaLinkBehind",link="l"}', value: 1}
          - {labels: '{alertname="IkadaLinkHalted",link="l"}', value: 1}
          - {labels: '{alertname="IkadaLinkFailing",link="l"}', value: 1}
