package storage

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
)

// partitionMetadataFile holds the topic ID, in Kafka's format.
const partitionMetadataFile = "partition.metadata"

// dirName returns the name of the partition's directory, such as orders-0.
func (id ID) dirName() string { return id.Topic + "-" + strconv.Itoa(int(id.Partition)) }

// parseDirName is the inverse of dirName. The result has no topic ID.
func parseDirName(name string) (ID, bool) {
	dash := strings.LastIndexByte(name, '-')
	if dash < 1 || strings.ContainsRune(name, '/') {
		return ID{}, false
	}
	partition, err := strconv.ParseInt(name[dash+1:], 10, 32)
	id := ID{Topic: name[:dash], Partition: int32(partition)}
	return id, err == nil && id.dirName() == name
}

func formatPartitionMetadata(topicID [16]byte) []byte {
	return fmt.Appendf(nil, "version: 0\ntopic_id: %s", base64.RawURLEncoding.EncodeToString(topicID[:]))
}

func parsePartitionMetadata(data []byte) (topicID [16]byte, ok bool) {
	words := strings.Fields(strings.TrimPrefix(string(data), "\uFEFF"))
	if len(words) != 4 || strings.Join(words[:3], " ") != "version: 0 topic_id:" {
		return topicID, false
	}
	raw, err := base64.RawURLEncoding.DecodeString(words[3])
	if err != nil || len(raw) != len(topicID) {
		return topicID, false
	}
	return [16]byte(raw), true
}

// ID names a partition.
type ID struct {
	TopicID   [16]byte
	Topic     string
	Partition int32
}
