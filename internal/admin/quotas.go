package admin

// The entity types and keys of Kafka's quota requests that Ikada has.
const (
	UserEntity   = "user"
	ClientEntity = "client-id"
	ProduceRate  = "producer_byte_rate"
	FetchRate    = "consumer_byte_rate"
)
