package metadata

// Delta names the brokers, topics, partitions and resources with settings that were written or removed
// between two Images. It has only their keys: the values are in the newer Image. Users, quotas and links
// are not tracked, because their readers look them up each time. The zero value names nothing.
type Delta struct {
	// All means that anything may have changed, as after a snapshot.
	All        bool
	Brokers    map[int32]struct{}
	Topics     map[TopicID]struct{}
	Partitions map[TopicIDPartition]struct{}
	Configs    map[Resource]struct{}
	// ACLs means that some AccessList has changed.
	ACLs bool
	// Audit has the audit entries that were written, which the newer Image may have dropped already.
	Audit []*AuditEntry
}

// Merge adds the keys of other to d. It copies them, so the two share no map afterwards.
func (d *Delta) Merge(other Delta) {
	d.All, d.ACLs = d.All || other.All, d.ACLs || other.ACLs
	d.Audit = append(d.Audit, other.Audit...)
	mergeKeys(&d.Brokers, other.Brokers)
	mergeKeys(&d.Topics, other.Topics)
	mergeKeys(&d.Partitions, other.Partitions)
	mergeKeys(&d.Configs, other.Configs)
}

func mergeKeys[K comparable](set *map[K]struct{}, keys map[K]struct{}) {
	for key := range keys {
		addKey(set, key)
	}
}

func addKey[K comparable](set *map[K]struct{}, key K) {
	if *set == nil {
		*set = map[K]struct{}{}
	}
	(*set)[key] = struct{}{}
}
