package web

import "github.com/prometheus/client_golang/prometheus"

// collectBackup covers the partitions that this broker leads and, on the controller, the snapshots. A cluster that has
// nothing to do with object stores has no such series.
func (s *handler) collectBackup(out series) {
	if !s.Backups.InUse() {
		return
	}
	work := s.Backups.Work()
	out.add(prometheus.GaugeValue, "backup_lag_seconds", "Age of the oldest record, offset or change of metadata that a restore may not bring back.", work.Lag.Seconds(), nil)
	out.add(prometheus.GaugeValue, "backup_interval_seconds", "The lag that cluster.remote.interval.ms allows.", s.Backups.Remote.Interval().Seconds(), nil)
	out.gauge("backup_problems", "Problems with object stores that this broker reports to the cluster's health.", int64(len(s.Backups.Problems())))
	out.counter("remote_uploaded_bytes", "Bytes that this broker has written to the object store.", work.UploadedBytes)
	out.counter("remote_downloaded_bytes", "Bytes that this broker has read from object stores.", work.DownloadedBytes)
	out.counter("remote_failures", "Uploads, downloads and snapshots that have failed.", work.Failures)
	out.gauge("remote_cache_bytes", "Memory that holds what was read from object stores.", work.CacheBytes)
}
