package config

// Transactions and their coordinator.
var (
	TransactionMaxTimeout = define(sectionTransactions, "transaction.max.timeout.ms", millis(1), "900000",
		"The longest timeout that a producer may ask for its transactions.")
	MaxTransactionalIDs = define(sectionTransactions, "cluster.max.transactional.ids.per.partition", integer(1), "100000",
		"The maximum number of transactional IDs on one partition of __transaction_state, idle ones included until they expire.")
	TransactionTimeoutCheckInterval = define(sectionTransactions, "transaction.abort.timed.out.transaction.cleanup.interval.ms", millis(1), "1000",
		"How often open transactions are checked against their timeouts.")
	TransactionalIDExpiration = define(sectionTransactions, "transactional.id.expiration.ms", millis(1), "604800000",
		"How long an unused transactional ID is remembered.")
	TransactionalIDExpiryCheckInterval = define(sectionTransactions, "transaction.remove.expired.transaction.cleanup.interval.ms", millis(1), "3600000",
		"How often transactional IDs are checked for expiry.")
	TransactionsTopicPartitions = define(sectionTransactions, "transaction.state.log.num.partitions", integer(1), "50",
		"The number of partitions with which __transaction_state is created.")
	TransactionsTopicReplicationFactor = define(sectionTransactions, "transaction.state.log.replication.factor", replicaCount, "3",
		"The replication factor of __transaction_state, or the number of brokers if there are fewer.")
	TransactionsTopicMinISR = define(sectionTransactions, "transaction.state.log.min.isr", integer(0), "0",
		"The min.insync.replicas with which __transaction_state is created. With 0 it gets the same default as other topics.")
	TransactionsTopicSegmentBytes = define(sectionTransactions, "transaction.state.log.segment.bytes", size(minSegmentBytes), "104857600",
		"The segment size with which __transaction_state is created.")
)
