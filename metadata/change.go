package metadata

// Change names the brokers, topics, partitions and overrides that records wrote or removed. What
// else they touched is read from the Image when it is needed. The zero value names none.
type Change struct {
	// All means that anything may have changed, as after a snapshot.
	All        bool
	Brokers    map[int32]struct{}
	Topics     map[TopicID]struct{}
	Partitions map[PartitionKey]struct{}
	Configs    map[Resource]struct{}
	// Access means that some AccessList has changed.
	Access bool
}

// Merge adds the keys of other, which stays unshared.
func (c *Change) Merge(other Change) {
	c.All, c.Access = c.All || other.All, c.Access || other.Access
	mergeKeys(&c.Brokers, other.Brokers)
	mergeKeys(&c.Topics, other.Topics)
	mergeKeys(&c.Partitions, other.Partitions)
	mergeKeys(&c.Configs, other.Configs)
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
