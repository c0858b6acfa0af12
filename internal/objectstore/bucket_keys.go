package objectstore

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

var errNoKeys = errors.New("there are no credentials for the store: set cluster.remote.access.key.id and cluster.remote.secret.access.key, " +
	"or provide them as for the AWS tools, in the environment, in ~/.aws/credentials or through a role")

// keySource is the first of several providers that has credentials. Unlike the library's chain, it fails if none has,
// and does not go on without. The library calls it under a lock.
type keySource struct {
	providers []credentials.Provider
	client    *http.Client
	current   credentials.Provider
	// latest is kept so that it can be taken out of the store's messages.
	latest atomic.Pointer[credentials.Value]
}

func newKeySource(options Options) *keySource {
	k := &keySource{client: &http.Client{Timeout: connectTimeout, Transport: &http.Transport{
		DialContext: dialer(options.Env.Network, 2*time.Second), DisableKeepAlives: true,
		Proxy: func(request *http.Request) (*url.URL, error) {
			if request.URL.Scheme == "http" { // The machine's own services cannot be reached through a proxy.
				return nil, nil
			}
			return http.ProxyFromEnvironment(request)
		},
	}}}
	if options.AccessKeyID != "" {
		k.providers = []credentials.Provider{&credentials.Static{Value: credentials.Value{
			AccessKeyID: options.AccessKeyID, SecretAccessKey: options.SecretAccessKey, SignerType: credentials.SignatureV4,
		}}}
		return k
	}
	k.providers = []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if namesRole() || !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		k.providers = append(k.providers, &credentials.IAM{})
	}
	return k
}

// namesRole reports whether the environment says where a role's credentials are, so that the instance is not asked.
func namesRole() bool {
	return os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")+os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != ""
}

func (k *keySource) Retrieve() (credentials.Value, error) { return k.RetrieveWithCredContext(nil) }

func (k *keySource) RetrieveWithCredContext(*credentials.CredContext) (value credentials.Value, err error) {
	for _, provider := range k.providers {
		value, err = provider.RetrieveWithCredContext(&credentials.CredContext{Client: k.client})
		if err == nil && value.AccessKeyID != "" && value.SecretAccessKey != "" {
			k.current = provider
			k.latest.Store(&value)
			return value, nil
		}
	}
	// The errors of the other providers are left out, because they may quote a line of the file with the keys.
	if err != nil && namesRole() {
		return credentials.Value{}, fmt.Errorf("%w; the role that the environment names gave none: %.300s", errNoKeys, err.Error())
	}
	return credentials.Value{}, errNoKeys
}

func (k *keySource) IsExpired() bool { return k.current == nil || k.current.IsExpired() }

// hide takes the credentials out of a message.
func (k *keySource) hide(text string) string {
	if value := k.latest.Load(); value != nil {
		for _, secret := range []string{value.SessionToken, value.SecretAccessKey, value.AccessKeyID} {
			if secret != "" {
				text = strings.ReplaceAll(text, secret, "(hidden)")
			}
		}
	}
	return text
}
