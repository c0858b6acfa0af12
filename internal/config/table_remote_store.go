package config

import (
	"regexp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/objectstore/storeurl"
)

var (
	storeURL = kind[string]{kmsg.ConfigTypeString, "s3://BUCKET/PREFIX or file:///DIRECTORY", func(text string) (string, string, bool) {
		normal, err := ParseRemoteURL(text)
		return normal, normal, err == nil
	}}
	storeEndpoint = kind[string]{kmsg.ConfigTypeString, "https://HOST:PORT or http://HOST:PORT", func(text string) (string, string, bool) {
		endpoint, err := storeurl.ParseEndpoint(text)
		if err != nil {
			return "", "", false
		}
		return endpoint.String(), endpoint.String(), true
	}}
	regionName = anyText.where("a region's name, such as eu-west-1", regexp.MustCompile(`^[\w.-]{1,64}$`).MatchString)
	storeKey   = secret(orNone(anyText.where("a key, without spaces or quotes", regexp.MustCompile(`^[^\s"'[:cntrl:]]([^\s[:cntrl:]]*)$`).MatchString)))
)

// Where the object store is, and how a broker logs in to it.
var (
	RemoteURL = define(sectionRemote, "cluster.remote.url", orNone(storeURL), "",
		"The object store for backups and tiered topics. The bucket must exist. A directory must exist too, and be the same shared one on every broker.")
	RemoteEndpoint = define(sectionRemote, "cluster.remote.endpoint", orNone(storeEndpoint), "",
		"The address of an S3-compatible server. Without it, s3:// means Amazon S3.")
	RemoteRegion = define(sectionRemote, "cluster.remote.region", orNone(regionName), "",
		"The bucket's region. Without it, the store is asked.")
	RemoteAccessKeyID = define(sectionRemote, "cluster.remote.access.key.id", storeKey, "",
		"The ID of the store's access key. Without it, credentials come from the AWS environment variables, from ~/.aws/credentials, or from the role of the pod, the task or the instance.")
	RemoteSecretAccessKey = define(sectionRemote, "cluster.remote.secret.access.key", storeKey, "",
		"The secret of that key.")
	RemoteSecretAccessKeyFile = define(sectionRemote, "cluster.remote.secret.access.key.file", orNone(fileName), "",
		"A file with that secret, in place of cluster.remote.secret.access.key.")
	RemoteCAFile = define(sectionRemote, "cluster.remote.ca.file", orNone(fileName), "",
		"A PEM file with the authorities that sign the server's certificate, in place of the system's.")
	RemoteKeyFile = define(sectionRemote, "cluster.remote.key.file", orNone(fileName), "",
		"The file with the key that encrypts the metadata in the store, from `ikada cluster secret`. Without it, the key is the cluster's secret. A restore needs the key, so keep a copy away from the brokers.")
)
