package web

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// Gatherer collects what /metrics serves. It works without an HTTP port.
func Gatherer(life context.Context, broker Broker, settings *config.Settings) prometheus.Gatherer {
	return (&handler{Broker: broker, life: life, settings: settings}).registry()
}

func (s *handler) metrics() http.Handler {
	return promhttp.HandlerFor(s.registry(), promhttp.HandlerOpts{MaxRequestsInFlight: concurrentScrapes})
}

func (s *handler) registry() *prometheus.Registry {
	registry := newRegistry(func(out series) {
		s.collectCluster(out)
		s.collectController(out)
		s.collectTraffic(out)
		s.collectDisks(out)
		s.collectLag(out)
		s.collectLinks(out)
		s.collectBackup(out)
		s.collectTokenKeys(out)
		s.collectAudit(out)
	})
	registry.MustRegister(s.Metrics.Collectors()...)
	return registry
}

func (s *handler) collectCluster(out series) {
	status := s.View().Status(nil, "")
	out.gauge("broker_info", "Always 1.", 1,
		"broker", strconv.Itoa(int(s.Self.ID)), "cluster_id", status.ClusterID, "rack", s.Self.Rack, "version", s.Self.Build)
	out.gauge("cluster_level", "The cluster level in force.", int64(status.Level))
	out.gauge("topics", "Topics in the cluster.", int64(status.Topics))
	out.gauge("partitions", "Partitions in the cluster.", int64(status.Partitions))
	out.gauge("offline_partitions", "Partitions in the cluster that have no leader.", int64(status.Offline))
	out.gauge("under_replicated_partitions", "Partitions in the cluster with a replica out of sync.", int64(status.UnderReplicated))
	out.gauge("under_min_isr_partitions", "Partitions in the cluster that have a leader, and refuse writes with acks=all.", int64(status.UnderMinISR))
	out.gauge("moving_partitions", "Partitions in the cluster that are being reassigned.", int64(len(status.Reassigning)))
	states := map[string]int64{metadata.Live.String(): 0, metadata.Fenced.String(): 0}
	var voters, liveVoters int64
	for _, b := range status.Brokers {
		states[b.State]++
		voters += one(b.Voter)
		liveVoters += one(b.Voter && b.State == metadata.Live.String())
		if b.ID == s.Self.ID {
			out.gauge("replicas", "Replicas on this broker.", int64(b.Replicas))
			out.gauge("offline_replicas", "Replicas on this broker whose logs it cannot use.", int64(b.OfflineReplicas))
			out.gauge("leaders", "Partitions that this broker leads.", int64(b.Leaders))
		}
	}
	for state, count := range states {
		out.gauge("brokers", "Registered brokers.", count, "state", state)
	}
	out.gauge("raft_voters", "Brokers that vote.", voters)
	out.gauge("raft_live_voters", "Voters that are live.", liveVoters)
	out.gauge("gossip_members", "Nodes that this broker believes to be running.", int64(s.Node.GossipMembers()))
}

func (s *handler) collectController(out series) {
	controller, counts := s.Node.ControllerID(), s.Node.ControllerMetrics()
	out.addReadiness(s.Unready() == "", controller != metadata.NoBroker, controller == s.Self.ID)
	out.gauge("raft_term", "Rises with each election of a controller.", int64(s.Node.Term()))
	out.gauge("metadata_version", "The last change to the metadata that this broker has applied.", int64(s.Node.Image().Version()))
	if contact := s.Node.ControllerContact(); !contact.IsZero() {
		out.add(prometheus.GaugeValue, "controller_silence_seconds", "Time since the controller answered a heartbeat.", time.Since(contact).Seconds(), nil)
	}
	out.counter("fencings", "Brokers that this controller has fenced without a controlled shutdown.", counts.Fencings.Load())
	out.counter("leader_changes", "Leaders of partitions that this controller has elected.", counts.LeaderChanges.Load())
	out.counter("unclean_elections", "Those of them that were not known to hold every committed record.", counts.UncleanElections.Load())
	out.counter("isr_shrinks", "Replicas that this controller has taken out of an ISR.", counts.ISRShrinks.Load())
	out.counter("isr_expansions", "Replicas that this controller has put into an ISR.", counts.ISRExpansions.Load())
}

func (s *handler) collectTraffic(out series) {
	out.gauge("connections", "Open connections of clients.", s.Metrics.Connections.Load())
	out.counter("follower_read_bytes", "Bytes that consumers have read from followers here, as stored.", s.Metrics.FollowerBytesOut.Load())
	const redirects = "Times that a consumer was sent to another replica of a partition."
	out.counter("fetch_redirects", redirects, s.Metrics.SentToFollower.Load(), "to", "follower")
	out.counter("fetch_redirects", redirects, s.Metrics.SentToLeader.Load(), "to", "leader")
	for topic, t := range s.Metrics.Topics {
		out.counter("topic_written_bytes", "Bytes that producers have written here, as stored.", t.BytesIn.Load(), "topic", topic)
		out.counter("topic_written_records", "Records that producers have written here.", t.RecordsIn.Load(), "topic", topic)
		out.counter("topic_read_bytes", "Bytes that consumers have read here, as stored.", t.BytesOut.Load(), "topic", topic)
	}
}

// addReadiness adds the series that a broker has whether or not it serves clients.
func (s series) addReadiness(ready, knowsController, isController bool) {
	s.gauge("ready", "1 while /health/ready answers 200.", one(ready))
	s.gauge("active_controller", "1 on the controller.", one(isController))
	s.gauge("raft_has_leader", "1 while this broker knows of a controller.", one(knowsController))
}
