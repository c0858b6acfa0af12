package links

import (
	"cmp"
	"strings"

	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/operations"
)

// Credentials say how a link reaches its source. They are all text, so that a request cannot name a broker's file.
type Credentials struct {
	TLS         bool   `json:"tls,omitempty"`
	Authorities string `json:"ca_certificates,omitempty" doc:"PEM. Without it, the brokers' own system's authorities are trusted."`
	AnyHost     bool   `json:"skip_host_check,omitempty" doc:"Accepts a trusted certificate whatever host it is for."`
	Certificate string `json:"certificate,omitempty" doc:"The link's client certificate with its chain, as PEM."`
	Key         string `json:"key,omitempty" doc:"That certificate's private key, as PEM."`
	KeyPassword string `json:"key_password,omitempty"`
	Mechanism   string `json:"mechanism,omitempty" enum:"PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"`
	User        string `json:"user,omitempty"`
	Password    string `json:"password,omitempty"`
}

// Checked returns the credentials as a broker takes them, or nil for nil. It refuses a field that would have no
// effect. Its errors quote no field's value.
func (c *Credentials) Checked() (*clientauth.Credentials, error) {
	if c == nil {
		return nil, nil
	}
	switch login := c.Mechanism + c.User + c.Password; {
	case login != "" && (c.Mechanism == "" || c.User == "" || c.Password == ""):
		return nil, operations.Invalid("a login needs a mechanism, a user and a password")
	case !c.TLS && (c.AnyHost || c.Authorities+c.Certificate+c.Key+c.KeyPassword != ""):
		return nil, operations.Invalid("certificates, keys and the host check are for TLS, which is off")
	case (c.Certificate == "") != (c.Key == "") || c.KeyPassword != "" && c.Key == "":
		return nil, operations.Invalid("a client certificate and its key are needed together")
	}
	if err := cmp.Or(checkPEM("CA certificates", c.Authorities), checkPEM("client certificate", c.Certificate), checkPEM("key", c.Key)); err != nil {
		return nil, err
	}
	checked := &clientauth.Credentials{TLS: c.TLS, AnyHost: c.AnyHost, Mechanism: c.Mechanism, User: c.User, Password: c.Password}
	if c.Authorities != "" {
		checked.Trust.Data = []byte(c.Authorities)
	}
	if c.Key != "" {
		checked.Keys = clientauth.Store{Data: []byte(c.Certificate + "\n" + c.Key), KeyPassword: c.KeyPassword}
	}
	return checked, nil
}

func checkPEM(what, text string) error {
	if text != "" && !strings.Contains(text, "-----BEGIN ") {
		return operations.Invalid("the %s must be given as PEM, which has a line that starts with -----BEGIN; give a file's contents, and not its name", what)
	}
	return nil
}
