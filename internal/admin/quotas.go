package admin

// These are the entity types of Kafka's quota requests.
const (
	UserEntity    = "user"
	ClientEntity  = "client-id"
	AddressEntity = "ip"
)

// These are the keys of Kafka's quotas. An address has only ConnectionRate, and the other entities have the rest.
const (
	ProduceRate       = "producer_byte_rate"
	FetchRate         = "consumer_byte_rate"
	RequestPercentage = "request_percentage"
	MutationRate      = "controller_mutation_rate"
	ConnectionRate    = "connection_creation_rate"
)
