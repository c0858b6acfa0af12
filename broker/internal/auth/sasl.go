package auth

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/metadata"
)

// Plain is the mechanism that sends the password itself.
const Plain = "PLAIN"

// ErrCredentials is all that a client is told of a wrong name or password.
var ErrCredentials = errors.New("the user name or password is wrong")

// Exchange is the broker's side of one SASL login. It ends with its first error.
type Exchange struct {
	// User is who the client claims to be, until Done.
	User string
	Done bool

	mechanism  scram.Mechanism // zero for PLAIN
	credential metadata.Credential
	// header is the client's GS2 header, and transcript the messages so far without it.
	header, nonce, transcript string
}

// NewExchange takes PLAIN, or the name of a SCRAM mechanism.
func NewExchange(mechanism string) *Exchange {
	e := new(Exchange)
	if i := slices.IndexFunc(scram.Mechanisms, func(m scram.Mechanism) bool { return m.Name == mechanism }); i >= 0 {
		e.mechanism = scram.Mechanisms[i]
	}
	return e
}

// Step answers the client's next message. No error quotes it, as it may hold a password.
func (e *Exchange) Step(image *metadata.Image, message string) (answer string, err error) {
	switch {
	case e.mechanism.ID == 0:
		return "", e.checkPassword(image, message)
	case e.nonce == "":
		return e.challenge(image, message)
	default:
		return e.verify(message)
	}
}

var errImpersonation = errors.New("the authorization ID must be empty, or the user's name")

// checkPassword uses the user's SCRAM credentials, so no password is stored. It takes as long for
// a user who does not exist.
func (e *Exchange) checkPassword(image *metadata.Image, message string) error {
	fields := strings.SplitN(message, "\x00", 4)
	if len(fields) != 3 || fields[1] == "" || fields[2] == "" {
		return errors.New("a PLAIN message is an authorization ID, a user name and a password, with a zero byte between them")
	}
	if e.User = fields[1]; fields[0] != "" && fields[0] != e.User {
		return errImpersonation
	}
	for _, m := range scram.Mechanisms {
		c := credentialOf(image, e.User, m)
		if e.Done = m.VerifyPassword(c.StoredKey, fields[2], c.Salt, c.Iterations); e.Done {
			return nil
		}
	}
	return ErrCredentials
}

var unescapeName = strings.NewReplacer("=2C", ",", "=3D", "=")

func (e *Exchange) challenge(image *metadata.Image, message string) (string, error) {
	// Channel binding, authorization ID, user, nonce, and perhaps extensions.
	fields := strings.SplitN(message, ",", 5)
	if len(fields) < 4 || fields[0] != "n" && fields[0] != "y" || !hasValue(fields[2], "n=") || !hasValue(fields[3], "r=") {
		return "", errors.New("the first SCRAM message is garbled, or asks for channel binding")
	}
	if len(fields) == 5 && strings.Contains(fields[4], "tokenauth=true") {
		return "", errors.New("delegation tokens are not supported")
	}
	if e.User = unescapeName.Replace(fields[2][2:]); fields[1] != "" && fields[1] != "a="+fields[2][2:] {
		return "", errImpersonation
	}
	e.credential = credentialOf(image, e.User, e.mechanism)
	e.header, e.nonce = fields[0]+","+fields[1]+",", fields[3][2:]+rand.Text()
	answer := fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, base64.StdEncoding.EncodeToString(e.credential.Salt), e.credential.Iterations)
	e.transcript = message[len(e.header):] + "," + answer
	return answer, nil
}

func hasValue(field, key string) bool { return len(field) > len(key) && strings.HasPrefix(field, key) }

func (e *Exchange) verify(message string) (string, error) {
	proven, encoded, _ := strings.Cut(message, ",p=")
	proof, err := base64.StdEncoding.DecodeString(encoded)
	fields := strings.SplitN(proven, ",", 3)
	// librdkafka before 2.6.1 repeats its own part in front of the nonce. The proof covers what was sent.
	if err != nil || len(fields) < 2 || fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(e.header)) ||
		!hasValue(fields[1], "r=") || !strings.HasSuffix(fields[1], e.nonce) {
		return "", errors.New("the final SCRAM message is garbled, or belongs to another exchange")
	}
	transcript := e.transcript + "," + proven
	if e.Done = e.mechanism.VerifyProof(e.credential.StoredKey, transcript, proof); !e.Done {
		return "", ErrCredentials
	}
	return "v=" + base64.StdEncoding.EncodeToString(e.mechanism.HMAC(e.credential.ServerKey, transcript)), nil
}
