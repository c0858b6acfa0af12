//go:build sim

package world

import (
	"fmt"
	"hash/crc32"
	"reflect"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
)

type recordDigest struct {
	metadata.Record
	digest uint32
}

// observeMetadata reports a new version of the metadata, and a new term as the controller.
func (v *watched) observeMetadata(o *history.Observation) {
	image, term := v.parts.Image(), v.parts.LeaderTerm()
	if term != v.term && term != 0 {
		v.noteElection()
	}
	if image == v.image && term == v.term || image.Cluster().ID == "" {
		return
	}
	cluster := image.Cluster().ID + "/" + image.Cluster().Epoch.ID
	if term != v.term && term != 0 {
		o.Controllers = append(o.Controllers, history.Controller{Process: v.name, Cluster: cluster, Term: term})
	}
	if image != v.image {
		o.Metadata = append(o.Metadata, history.Metadata{Process: v.name, Cluster: cluster, Version: image.Version(), Digest: v.digest(image)})
	}
	v.image, v.term = image, term
	if isNewer(image, v.w.newest) {
		v.w.checkEpochsRise(image)
		v.w.newest = image
		v.observePartitions(o)
	}
}

// checkEpochsRise requires each partition that has changed to have a higher partition epoch, and no lower leader epoch.
// A decision that was based on outdated metadata would break that.
func (w *World) checkEpochsRise(next *metadata.Image) {
	for p := range next.Partitions() {
		old := w.newest.Partition(p.Key)
		if old != nil && old != p && !w.electionInDoubt && (p.LeaderEpoch < old.LeaderEpoch || p.PartitionEpoch <= old.PartitionEpoch && !reflect.DeepEqual(p, old)) {
			w.Fail("a partition changes without a new epoch", "from %+v to %+v", *old, *p)
		}
	}
}

func isNewer(a, b *metadata.Image) bool {
	if recoveries := a.Cluster().Epoch.Number - b.Cluster().Epoch.Number; recoveries != 0 {
		return recoveries > 0
	}
	return a.Version() > b.Version()
}

func (v *watched) digest(image *metadata.Image) (digest uint32) {
	count := 0
	for record := range image.Records() {
		if count == len(v.digests) {
			v.digests = append(v.digests, recordDigest{})
		}
		if v.digests[count].Record != record {
			v.digests[count] = recordDigest{record, crc32.ChecksumIEEE(frame.Seal(record))}
		}
		digest, count = digest*16777619+v.digests[count].digest, count+1
	}
	return digest
}

// observePartitions reports what has changed in the broker's metadata, which is the newest.
func (v *watched) observePartitions(o *history.Observation) {
	w, image := v.w, v.image
	for p := range image.Partitions() {
		if w.observedPartition(p.Key) == nil {
			id := history.PartitionID{Partition: PartitionName(image, p), TopicID: fmt.Sprint(p.Key.Topic)}
			w.partitions = append(w.partitions, &observedPartition{key: p.Key, state: history.PartitionState{ID: id}})
		}
	}
	settings := v.settings(image)
	for _, observed := range w.partitions {
		state := history.PartitionState{ID: observed.state.ID, Leader: metadata.NoBroker}
		if p := image.Partition(observed.key); p != nil {
			overrides := image.Overrides(metadata.Resource{Kind: metadata.TopicResource, Name: state.ID.Topic})
			topic := settings.Topic(overrides)
			state = history.PartitionState{
				ID: state.ID, Replicas: p.Replicas, ISR: p.ISR, ELR: p.ELR, MinISR: p.MinISR, Leader: p.Leader, Epoch: p.LeaderEpoch,
				Compacted: topic.Compact, Unclean: topic.UncleanLeaderElection,
				Expiring: topic.Delete && (topic.RetentionBytes >= 0 || topic.RetentionMs >= 0 && topic.RetentionMs < longestRun.Milliseconds()),
				Unsynced: topic.FlushMessages != 1 && !internaltopic.AlwaysSyncs(state.ID.Topic, image.Cluster().Level),
			}
			if log := image.RemoteLog(p.Key); log.IsTiered() || log != nil && p.Mirror.Restoring() {
				state.StoredBelow = log.RestoreFrom()
			}
			if p.Mirror != nil {
				state.TruncatedIn, state.TruncatedTo = p.Mirror.Truncation.LeaderEpoch, p.Mirror.Truncation.Offset
			}
		}
		if !state.Equal(observed.state) {
			observed.state, o.Partitions = state, append(o.Partitions, state)
		}
	}
}
