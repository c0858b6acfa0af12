package decide

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// checkTiering refuses a topic's new overrides if they ask for tiering that cannot work. old is nil for a new topic.
func checkTiering(d *Draft, name string, old, overrides map[string]string) error {
	if overrides[config.RemoteStorageKey] != "true" {
		return nil
	}
	if internaltopic.Is(name) {
		return kafkaerr.New(kerr.InvalidConfig, "%s is an internal topic, which stays on the brokers", name)
	}
	if old[config.RemoteStorageKey] != "true" && !d.image.OwnStore().Writable() {
		return kafkaerr.New(kerr.InvalidConfig, "%s=true needs an object store: either cluster.remote.url is not set on every broker, or 'ikada backup status' says why it is not in force", config.RemoteStorageKey)
	}
	return new(d.Settings().Topic(overrides)).CheckTiering()
}

// changeTiering checks what a topic's new overrides mean for its records in an object store. If they turn tiering
// off, it gives up those that have left the brokers (KIP-950).
func changeTiering(d *Draft, topic *metadata.Topic, overrides map[string]string) error {
	old := d.image.Overrides(topicResource(topic.Name))
	if err := checkTiering(d, topic.Name, old, overrides); err != nil {
		return err
	}
	before, after := d.Settings().Topic(old), d.Settings().Topic(overrides)
	switch {
	case after.RemoteStorage && !before.RemoteStorage && topic.IsMirror():
		return errMirror(topic, "it cannot be tiered until the mirroring has ended")
	case before.RemoteStorage && !after.RemoteStorage && !after.RemoteDeleteOnDisable:
		return kafkaerr.New(kerr.InvalidConfig, "turning %s off deletes the records that are only in the store, and so needs remote.log.delete.on.disable=true; "+
			"to keep them readable, set remote.log.copy.disable=true instead", config.RemoteStorageKey)
	case before.RemoteStorage && !after.RemoteStorage:
		return endTiering(d, topic)
	case after.Compact && !before.Compact && isTiered(d.image, topic):
		return kafkaerr.New(kerr.InvalidConfig, "topic %s cannot be compacted while its older records are only in an object store", topic.Name)
	}
	return nil
}

func endTiering(d *Draft, topic *metadata.Topic) error {
	var records []metadata.Record
	for partition := range d.image.PartitionsOf(topic.ID) {
		if partition.Mirror.Restoring() {
			return kafkaerr.New(kerr.InvalidConfig, "topic %s is still being restored", topic.Name)
		}
		if old := d.image.RemoteLog(partition.Key); old.IsTiered() {
			log := *old
			log.Tiered, log.Version = false, old.Version+1
			records = append(records, metadata.Record{RemoteLog: &log})
		}
	}
	d.write(records...)
	return nil
}

// checkMayBecomeTiered refuses an upload that would start a partition's tiering after its topic has turned that off.
// The first record after a quorum recovery is exempt: it comes from the store, which may be newer than the settings.
func checkMayBecomeTiered(d *Draft, old, next metadata.RemoteLog) error {
	if old.Tiered || !next.Tiered || next.ClusterEpoch.Number > old.ClusterEpoch.Number {
		return nil
	}
	if name := d.image.Topic(next.Key.Topic).Name; !d.Settings().Topic(d.image.Overrides(topicResource(name))).RemoteStorage {
		return kafkaerr.New(kerr.InvalidUpdateVersion, "topic %s has turned %s off meanwhile", name, config.RemoteStorageKey)
	}
	return nil
}

// isTiered reports whether any of a topic's partitions is.
func isTiered(image *metadata.Image, topic *metadata.Topic) bool {
	for partition := range image.PartitionsOf(topic.ID) {
		if image.RemoteLog(partition.Key).IsTiered() {
			return true
		}
	}
	return false
}
