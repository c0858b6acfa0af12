package link

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/secret"
)

const (
	sealPurpose = "link credentials"
	// maxCredentialsBytes has room for a bundle of every public certificate authority.
	maxCredentialsBytes = 1 << 20
)

// storedCredentials is the format of metadata.Link.Credentials. Exactly one field is set.
type storedCredentials struct {
	// Public has no password and no private key.
	Public *clientauth.Credentials `cbor:"1,keyasint,omitempty"`
	// Sealed is the encoding of any other credentials, encrypted with the cluster's secret.
	Sealed []byte `cbor:"2,keyasint,omitempty"`
}

func sealCredentials(secrets secret.Secrets, credentials clientauth.Credentials) ([]byte, error) {
	encoded, err := frame.Marshal(0, credentials)
	switch {
	case err != nil:
		return nil, err
	case len(encoded) > maxCredentialsBytes:
		return nil, kafkaerr.New(kerr.InvalidRequest, "the source's certificates and keys have %d bytes, and the limit is %d", len(encoded), maxCredentialsBytes)
	case !credentials.HasSecret():
		return frame.Marshal(0, storedCredentials{Public: &credentials})
	case len(secrets) == 0:
		return nil, kafkaerr.New(kerr.InvalidConfig, "the source's password or key is stored encrypted with the cluster's secret, and this cluster has none; "+
			"make one with 'ikada cluster secret FILE', and name it in cluster.secret.file on every broker")
	}
	sealed, err := secrets.Seal(sealPurpose, encoded)
	if err != nil {
		return nil, err
	}
	return frame.Marshal(0, storedCredentials{Sealed: sealed})
}

// openCredentials undoes sealCredentials. outdated is that of secret.Secrets.Open.
func openCredentials(secrets secret.Secrets, data []byte) (credentials clientauth.Credentials, outdated bool, err error) {
	var stored storedCredentials
	if err := frame.Unmarshal(data, &stored); err != nil {
		return credentials, false, err
	}
	if stored.Public != nil {
		return *stored.Public, false, nil
	}
	encoded, outdated, err := secrets.Open(sealPurpose, stored.Sealed)
	if err != nil {
		return credentials, false, fmt.Errorf("the source's login cannot be read: %w; give it again with 'ikada link alter --source-config'", err)
	}
	err = frame.Unmarshal(encoded, &credentials)
	return credentials, outdated, err
}
