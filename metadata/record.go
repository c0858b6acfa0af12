package metadata

// Record is one fact. Exactly one field is set, and it replaces what stood under its key.
type Record struct {
	Cluster   *Cluster   `cbor:"1,keyasint,omitempty"`
	Broker    *Broker    `cbor:"2,keyasint,omitempty"`
	Topic     *Topic     `cbor:"3,keyasint,omitempty"`
	Partition *Partition `cbor:"4,keyasint,omitempty"`
	// Config with no values removes the resource's overrides.
	Config *Config `cbor:"5,keyasint,omitempty"`
	// DeletedTopic removes the topic with its partitions and overrides, if it is still there.
	// With nobody pending, the deletion is forgotten too.
	DeletedTopic *DeletedTopic `cbor:"6,keyasint,omitempty"`
	// RemovedBroker also removes the node's registration, if it has one.
	RemovedBroker *RemovedBroker `cbor:"7,keyasint,omitempty"`
	// User with no credentials, and AccessList with no rules, remove what they name.
	User       *User       `cbor:"8,keyasint,omitempty"`
	AccessList *AccessList `cbor:"9,keyasint,omitempty"`
	// Quota, from level 2 on, removes its entity's quota if it sets no limit.
	Quota *Quota `cbor:"10,keyasint,omitempty"`
	// ControllerTerm, from level 3 on, is added to the History.
	ControllerTerm *ControllerTerm `cbor:"11,keyasint,omitempty"`
}

// ResourceKind is the kind of thing that overrides are set on.
type ResourceKind uint8

const (
	// TopicResource is named by its topic's name.
	TopicResource ResourceKind = 1
	// BrokerResource is named by a broker ID in decimal, or by "" for the cluster's defaults.
	BrokerResource ResourceKind = 2
)

// Resource is something that settings can be overridden on.
type Resource struct {
	Kind ResourceKind `cbor:"1,keyasint"`
	Name string       `cbor:"2,keyasint,omitempty"`
}

// Config is the whole set of a resource's overrides.
type Config struct {
	Resource Resource          `cbor:"1,keyasint"`
	Values   map[string]string `cbor:"2,keyasint,omitempty"`
}
