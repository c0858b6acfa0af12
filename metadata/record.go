package metadata

// Record is one change to the metadata. Exactly one field is set. Its value replaces, as a whole, the
// value that has the same key.
type Record struct {
	Cluster   *Cluster   `cbor:"1,keyasint,omitempty"`
	Broker    *Broker    `cbor:"2,keyasint,omitempty"`
	Topic     *Topic     `cbor:"3,keyasint,omitempty"`
	Partition *Partition `cbor:"4,keyasint,omitempty"`
	// Config with no values removes the resource's overrides.
	Config *Config `cbor:"5,keyasint,omitempty"`
	// DeletedTopic removes the topic with its partitions and overrides, if it still exists. If no broker
	// is pending, the Image keeps no trace of the deletion either.
	DeletedTopic *DeletedTopic `cbor:"6,keyasint,omitempty"`
	// RemovedBroker also removes the node's registration, if it has one.
	RemovedBroker *RemovedBroker `cbor:"7,keyasint,omitempty"`
	// A User with no credentials, or an AccessList with no entries, removes the user or the list.
	User       *User       `cbor:"8,keyasint,omitempty"`
	AccessList *AccessList `cbor:"9,keyasint,omitempty"`
	// A Quota with no limit removes the entity's quota. It is written from version.LevelQuotas on.
	Quota *Quota `cbor:"10,keyasint,omitempty"`
	// ControllerTerm is appended to the History. It is written from version.LevelMetadataHistory on.
	ControllerTerm *ControllerTerm `cbor:"11,keyasint,omitempty"`
	// AdminResult may displace the oldest ones. It is written from version.LevelAdminResults on.
	AdminResult *AdminResult `cbor:"12,keyasint,omitempty"`
	// Link is written from version.LevelLinks on.
	Link *Link `cbor:"13,keyasint,omitempty"`
	// These are written from version.LevelRemoteStorage on. A RemoteLog is removed with its topic.
	RemoteStore *RemoteStore `cbor:"20,keyasint,omitempty"`
	RemoteLog   *RemoteLog   `cbor:"21,keyasint,omitempty"`
	// AuditEntry and AuditRemoval are written from version.LevelAudit on.
	AuditEntry   *AuditEntry   `cbor:"30,keyasint,omitempty"`
	AuditRemoval *AuditRemoval `cbor:"31,keyasint,omitempty"`
}

// ResourceKind is the type of a Resource.
type ResourceKind uint8

const (
	// TopicResource is named by its topic's name.
	TopicResource ResourceKind = 1
	// BrokerResource is named by a broker ID in decimal, or by "" for the cluster's defaults.
	BrokerResource ResourceKind = 2
	// GroupResource is named by a group ID, whether or not the group exists. It is written from
	// version.LevelAddedSettings on.
	GroupResource ResourceKind = 3
)

// Resource is a topic, a broker or a group whose settings can be changed dynamically, like Kafka's ConfigResource.
type Resource struct {
	Kind ResourceKind `cbor:"1,keyasint"`
	Name string       `cbor:"2,keyasint,omitempty"`
}

// Config holds all of a resource's overrides: the settings that are set dynamically on it.
type Config struct {
	Resource Resource          `cbor:"1,keyasint"`
	Values   map[string]string `cbor:"2,keyasint,omitempty"`
}
