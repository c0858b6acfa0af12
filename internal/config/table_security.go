package config

import (
	"crypto/tls"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/keystore"
)

// secret marks a kind as a password, which keeps its values out of messages and DescribeConfigs.
func secret[T any](k kind[T]) kind[T] { return describedAs(kmsg.ConfigTypePassword, k) }

// standardAuthorizer is the class of Kafka's own authorizer, which is what Ikada's is like.
const standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

func (row *setting) secret() bool { return row.wireType == kmsg.ConfigTypePassword }

var (
	storeType = oneOf(keystore.PEM, keystore.PKCS12, keystore.JKS)
	password  = secret(anyText)
	pemText   = secret(anyText.where("PEM text, with a backslash at the end of each line but the last", func(text string) bool {
		return text == "" || strings.Contains(text, "-----END ")
	}))
	tlsVersion = convert(oneOf("TLSv1.3", "TLSv1.2", "TLSv1.1", "TLSv1"), func(name string) uint16 {
		return map[string]uint16{"TLSv1.3": tls.VersionTLS13, "TLSv1.2": tls.VersionTLS12}[name]
	})
	clientAuth = convert(oneOf("none", "requested", "required"), func(name string) tls.ClientAuthType {
		return map[string]tls.ClientAuthType{"requested": tls.VerifyClientCertIfGiven, "required": tls.RequireAndVerifyClientCert}[name]
	})
	authorizerClass = convert(oneOf("standard", standardAuthorizer,
		"kafka.security.authorizer.AclAuthorizer", "kafka.security.auth.SimpleAclAuthorizer"), func(string) bool { return true })
)

// principals parses a list of principals. They are separated by semicolons, because a certificate's
// subject has commas.
var principals = kind[[]string]{kmsg.ConfigTypeString, "principals such as User:alice or Group:platform, with semicolons between them", func(text string) ([]string, string, bool) {
	var names []string
	for name := range strings.SplitSeq(text, ";") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names, strings.Join(names, ";"), !slices.ContainsFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, "User:") && !strings.HasPrefix(name, "Group:") || strings.Contains(name, ",User:") || strings.Contains(name, ",Group:")
	})
}}

// Who may connect, and what they may do.
var (
	clusterSecretFile = define(sectionSecurity, "cluster.secret.file", orNone(fileName), "",
		"The file with the secret that all brokers share, from `ikada cluster secret`. It puts the cluster port under mutual TLS.")
	clusterInsecure = define(sectionSecurity, "cluster.insecure", boolean, "false",
		"Whether nodes without the secret may use the cluster port. If neither this nor a secret is set, the port can be bound only on loopback. In a cluster with logins or ACLs, it takes effect only together with a secret, and admits only nodes that are already members.")
	interBrokerProtocol = define(sectionSecurity, "security.inter.broker.protocol", securityProtocol, plaintext,
		"With any value but PLAINTEXT, a cluster of more than one broker needs cluster.secret.file, which is how they authenticate each other.")
	interBrokerListener = define(sectionSecurity, "inter.broker.listener.name", orNone(listenerName), "",
		"Brokers use only the cluster port. If this listener is not PLAINTEXT, a cluster of more than one broker needs cluster.secret.file.")
	adminUser = define(sectionSecurity, "cluster.admin.user", anyText, "",
		"The first administrator: a super user, who is created if the cluster has no users.")
	adminPassword = define(sectionSecurity, "cluster.admin.password", password, "",
		"The password with which that user is created.")
	adminPasswordFile = define(sectionSecurity, "cluster.admin.password.file", orNone(fileName), "",
		"A file that holds that password instead. It is read only while the cluster has no users.")
	authorizer = define(sectionSecurity, "authorizer.class.name", orNone(authorizerClass), "",
		"Switches ACLs on.")
	superUsers = define(sectionSecurity, "super.users", principals, "",
		"The principals that are allowed everything, whatever the ACLs say.")
	allowUnlisted = define(sectionSecurity, "allow.everyone.if.no.acl.found", boolean, "false",
		"Whether everyone may use a resource that no ACL matches.")
	LoginTimeout = define(sectionSecurity, "cluster.login.timeout.ms", millis(1), "30000",
		"How long a new connection may take to complete the TLS handshake and the SASL login.")
	LoginMaxBytes = define(sectionSecurity, "sasl.server.max.receive.size", integer(1), "16384",
		"The largest request before a client has logged in.")
	LoginFailureDelay = define(sectionSecurity, "connection.failed.authentication.delay.ms", millis(0), "100",
		"How long the response to a failed login is delayed.")
)

// A listener may have its own value of each of these.
var (
	keystoreType = define(sectionListener, "ssl.keystore.type", orNone(storeType), "",
		"The form of the key store. If it is unset, the form is detected from the file. As in Java, JKS and PKCS12 each read the other's files too.")
	keystoreLocation = define(sectionListener, "ssl.keystore.location", orNone(fileName), "",
		"The file with the broker's private key and its chain of certificates.")
	keystorePassword = define(sectionListener, "ssl.keystore.password", password, "",
		"The password of a PKCS#12 or JKS key store.")
	keyPassword = define(sectionListener, "ssl.key.password", password, "",
		"The password of an encrypted PKCS#8 key in PEM, or of the keys in a store if it is not the store's own.")
	keystoreKey = define(sectionListener, "ssl.keystore.key", pemText, "",
		"The private key itself, in place of a file.")
	keystoreChain = define(sectionListener, "ssl.keystore.certificate.chain", pemText, "",
		"The certificates that go with ssl.keystore.key.")
	keystoreKeyFile = define(sectionListener, "ssl.key.location", orNone(fileName), "",
		"A PEM file with the private key, if ssl.keystore.location has only the certificates. Kafka has no such setting.")
	truststoreType = define(sectionListener, "ssl.truststore.type", orNone(storeType), "",
		"The form of the trust store, as for the key store.")
	truststoreLocation = define(sectionListener, "ssl.truststore.location", orNone(fileName), "",
		"The file with the CA certificates that sign clients' certificates.")
	truststorePassword = define(sectionListener, "ssl.truststore.password", password, "",
		"The password of a PKCS#12 or JKS trust store. A JKS file can be read without it, but is then not checked for damage.")
	truststoreText = define(sectionListener, "ssl.truststore.certificates", pemText, "",
		"The CA certificates as PEM text, in place of a file.")
	sslClientAuth = define(sectionListener, "ssl.client.auth", clientAuth, "none",
		"Whether clients must present a certificate. As in Kafka, a SASL_SSL listener uses only a value that is set with its own listener prefix.")
	sslProtocols = define(sectionListener, "ssl.enabled.protocols",
		listOf(tlsVersion).where("a list with TLSv1.2, TLSv1.3 or both", func(versions []uint16) bool { return slices.Max(append(versions, 0)) > 0 }),
		"TLSv1.2,TLSv1.3", "The versions of TLS. Older ones may be listed, and stay off.")
	principalMapping = define(sectionListener, "ssl.principal.mapping.rules", mappingRules, "DEFAULT",
		"How a certificate's subject becomes a user's name. The first rule that matches the whole subject applies.")
	saslMechanisms = define(sectionListener, "sasl.enabled.mechanisms", someOf(saslMechanism), "SCRAM-SHA-256,SCRAM-SHA-512",
		"The SASL mechanisms that clients may use. With PLAIN the client sends the password itself. OAUTHBEARER takes [tokens](../guides/single-sign-on.md).")
	plainJAAS = define(sectionListener, "plain.sasl.jaas.config", password, "",
		"Kafka's PlainLoginModule, with an option `user_NAME=\"PASSWORD\"` for each user. If it has any, PLAIN admits those users and no others. Otherwise PLAIN checks the same users as SCRAM.")
	maxReauth = define(sectionListener, "connections.max.reauth.ms", longMillis(0), "0",
		"How long a login lasts before the client must repeat it. With 0 it lasts as long as the connection.")
)

var saslMechanism = oneOf("SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN", OAuthBearer)
