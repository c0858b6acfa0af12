// Package metadata is the cluster's state: its brokers, topics, partitions, settings, users, ACLs and
// quotas. It does the job of Kafka's MetadataImage and metadata records (KIP-631).
//
// This package is not part of Ikada's promised Go API, and may change in any release. Only the
// packages broker and broker/brokertest are promised.
//
// An [Image] is the whole state at one version, and is immutable. The controller decides on changes
// and writes them as [Record] values to the Raft log. Every broker passes those to [Image.Apply],
// which returns the next Image and a [Delta] that names what changed. Records state outcomes, such as
// "the leader of this partition is broker 2", never requests, so brokers of different releases cannot
// come to different results. The package does no I/O and reads no clock.
//
// Values reached through an Image, with their slices and maps, are shared between readers and must
// not be modified. Copy the value, change the copy, and put it in a Record.
//
// Types with CBOR tags are stored or sent between brokers. Their keys never change, and a new field
// must be omitted while it is zero and be set only from a new cluster level (see internal/version).
package metadata
