package config

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// relevance classifies the Kafka broker keys that are not in the table.
type relevance int

const (
	unknown     relevance = iota
	meaningless           // tunes a part of Kafka that Ikada does not need
	unsupported           // belongs to a feature that Ikada lacks
	security              // would leave the broker more open than its author thinks
)

// In these lists * stands for any text.
var (
	meaninglessKeys = strings.Fields(`
		zookeeper.* zookeeper.connect zookeeper.connection.timeout.ms zookeeper.session.timeout.ms
		num.io.threads num.network.threads num.recovery.threads.per.data.dir num.replica.alter.log.dirs.threads background.threads
		queued.max.requests request.timeout.ms *.purgatory.purge.interval.requests
		socket.send.buffer.bytes socket.receive.buffer.bytes socket.listen.backlog.size socket.connection.setup.timeout.*
		inter.broker.protocol.version control.plane.listener.name early.start.listeners
		broker.id.generation.enable reserved.broker.max.id initial.broker.registration.timeout.ms
		controller.quorum.*.ms controller.quorum.auto.join.enable controller.socket.timeout.ms controller.message.queue.size
		controlled.shutdown.enable controlled.shutdown.max.retries controlled.shutdown.retry.backoff.ms
		metadata.log.max.* metadata.log.segment.* metadata.max.*
		replica.socket.timeout.ms replica.socket.receive.buffer.bytes replica.fetch.backoff.ms replica.fetch.min.bytes
		replica.high.watermark.checkpoint.interval.ms replica.lag.max.messages
		log.cleaner.enable log.cleaner.threads log.cleaner.io.buffer.size log.cleaner.io.buffer.load.factor
		log.flush.scheduler.interval.ms log.flush.offset.checkpoint.interval.ms log.flush.start.offset.checkpoint.interval.ms
		log.index.size.max.bytes log.preallocate log.segment.delete.delay.ms log.initial.task.delay.ms
		log.message.format.version log.message.downconversion.enable
		offsets.load.buffer.size offsets.commit.required.acks offsets.topic.compression.codec
		group.coordinator.threads group.coordinator.append.linger.ms group.coordinator.new.enable
		group.*.assignor.offload.enable group.share.enable group.share.persister.class.name share.coordinator.*
		transaction.state.log.load.buffer.size add.partitions.to.txn.*
		producer.id.expiration.check.interval.ms unstable.*.enable confluent.support.*`)

	unsupportedKeys = strings.Fields(`
		transaction.two.phase.commit.enable transaction.partition.verification.enable
		group.share.assignors group.streams.assignors group.streams.topology.description.* group.coordinator.rebalance.protocols group.consumer.migration.policy
		leader.imbalance.per.broker.percentage
		unclean.leader.election.interval.ms
		max.connection.creation.rate
		quota.producer.default quota.consumer.default *.quota.window.* client.quota.callback.class
		metric.reporters metrics.* kafka.metrics.* kafka.csv.metrics.* auto.include.jmx.reporter telemetry.max.bytes
		remote.log.storage.* remote.log.metadata.* remote.log.index.* remote.log.reader.* remote.fetch.* remote.list.* rsm.config.* rlmm.config.*
		remote.log.manager.task.* remote.log.manager.*.pool.size remote.log.manager.*.quota.window.* log.remote.* log.message.timestamp.difference.max.ms`)

	securityKeys = strings.Fields(`
		ssl.* sasl.* security.* authorizer.* principal.builder.class delegation.token.*
		create.topic.policy.class.name alter.config.policy.class.name`)

	// brokerSecurityKeys are the securityKeys that a Kafka broker has. The others belong to clients, or to nobody.
	brokerSecurityKeys = strings.Fields(`
		ssl.cipher.suites ssl.engine.factory.class ssl.allow.* sasl.kerberos.* sasl.oauthbearer.* sasl.login.* sasl.*.class
		security.providers authorizer.* principal.builder.class delegation.token.* *.policy.class.name listener.name.* *sasl.jaas.config`)

	// javaKeys are the security keys that set up Java's libraries, or a Kafka broker as the client of another.
	javaKeys = strings.Fields(`
		ssl.protocol ssl.provider ssl.keymanager.algorithm ssl.trustmanager.algorithm ssl.secure.random.implementation
		ssl.endpoint.identification.algorithm sasl.mechanism.inter.broker.protocol sasl.mechanism.controller.protocol
		sasl.mechanism security.protocol password.encoder.* sasl.login.* sasl.client.callback.handler.class
		sasl.oauthbearer.token.endpoint.url sasl.oauthbearer.client.credentials.* sasl.oauthbearer.assertion.*
		sasl.oauthbearer.jwt.retriever.class sasl.oauthbearer.header.urlencode sasl.oauthbearer.scope sasl.oauthbearer.scope.claim.name`)

	// openValues are the values of security keys that describe what Ikada does anyway.
	openValues = map[string]string{
		"principal.builder.class": "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder",
	}

	// switches are features that are always on here, so only turning one off goes unheeded.
	switches = []string{"log.cleaner.enable", "controlled.shutdown.enable", "broker.id.generation.enable"}
)

var (
	plainKey       = regexp.MustCompile(`^[a-z0-9._-]{1,200}$`)
	listenerPrefix = regexp.MustCompile(`^listener\.name\.[^.]+\.`)
	listenerSecret = regexp.MustCompile(`^listener\.name\..*\.(ssl|sasl)\.`)
)

func relevanceOf(key, value string) relevance {
	bare := listenerPrefix.ReplaceAllString(key, "")
	switch {
	case matchesAny(javaKeys, bare), strings.HasSuffix(key, jaasKey) && key != plainJAAS.key() && !jaasUser.MatchString(value):
		return meaningless
	case matchesAny(javaKeys, saslKey(key)), slices.Contains(tokenValidators[saslKey(key)], value):
		return meaningless
	case matchesAny(securityKeys, bare) || listenerSecret.MatchString(key):
		if value == "" || strings.EqualFold(value, openValues[bare]) {
			return meaningless
		}
		return security
	case !plainKey.MatchString(key):
		return unknown
	case matchesAny(unsupportedKeys, bare), slices.Contains(switches, key) && !strings.EqualFold(value, "true"):
		return unsupported
	case matchesAny(meaninglessKeys, bare):
		return meaningless
	}
	return unknown
}

// isKafkaBrokerKey says whether Kafka's broker has a key that is not in the table.
func isKafkaBrokerKey(key string) bool {
	r := relevanceOf(key, "x")
	return r == meaningless || r == unsupported || isProviderKey(key) || matchesAny(brokerSecurityKeys, key)
}

func matchesAny(patterns []string, key string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, key)
		return matched
	})
}
