package auth

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/metadata"
)

// Plain is the name of the SASL mechanism in which the client sends its password (RFC 4616).
const Plain = "PLAIN"

// errCredentials is the error for an unknown user and for a wrong password alike.
var errCredentials = errors.New("the user name or password is wrong")

// Exchange is the broker's side of one SASL login. It must not be used after an error.
type Exchange struct {
	// User is the name that the client has given. It has been proved only once Done is set.
	User string
	Done bool
	// Session is set along with Done.
	Session Session
	// PlainUsers, unless it is nil, has the only passwords that PLAIN accepts, by user. They are a listener's own.
	PlainUsers map[string]string
	// PlainCredentials, unless it is nil, names the only SCRAM mechanisms whose credentials PLAIN checks a password against.
	PlainCredentials []string

	mechanism  scram.Mechanism // zero for PLAIN and OAUTHBEARER
	credential metadata.Credential
	// header is the client's GS2 header, nonce is both sides' nonces joined, and transcript is the messages so
	// far without the header.
	header, nonce, transcript string
}

// NewExchange starts a login with the mechanism of that name.
func NewExchange(mechanism string) *Exchange {
	e := new(Exchange)
	if i := slices.IndexFunc(scram.Mechanisms, func(m scram.Mechanism) bool { return m.Name == mechanism }); i >= 0 {
		e.mechanism = scram.Mechanisms[i]
	}
	return e
}

// Step answers the client's next message. No error quotes the message, which may hold a password.
func (e *Exchange) Step(image *metadata.Image, message string) (answer string, err error) {
	switch {
	case e.mechanism.ID == 0:
		return "", e.checkPassword(image, message)
	case e.nonce == "":
		return e.challenge(image, message)
	default:
		return e.verify(image, message)
	}
}

var errImpersonation = errors.New("the authorization ID must be empty, or the user's name")

// checkPassword runs PLAIN. It checks the password against the user's SCRAM credentials, so that no password
// has to be stored.
func (e *Exchange) checkPassword(image *metadata.Image, message string) error {
	fields := strings.SplitN(message, "\x00", 4)
	if len(fields) != 3 || fields[1] == "" || fields[2] == "" {
		return errors.New("a PLAIN message is an authorization ID, a user name and a password, with a zero byte between them")
	}
	if e.User = fields[1]; fields[0] != "" && fields[0] != e.User {
		return errImpersonation
	}
	if e.PlainUsers != nil {
		return e.checkListenerPassword(fields[2])
	}
	for _, m := range scram.Mechanisms {
		if e.PlainCredentials != nil && !slices.Contains(e.PlainCredentials, m.Name) {
			continue
		}
		c := credentialOf(image, e.User, m)
		if e.prove(image, c, m.PasswordCheck(fields[2], c.Salt, c.Iterations)); e.Done {
			return nil
		}
	}
	return errCredentials
}

// prove completes the exchange if the client knows the credential's password or its old one, and returns
// the server key of that password. The password must still be valid in image, which for SCRAM is newer than
// the credential.
func (e *Exchange) prove(image *metadata.Image, c metadata.Credential, knows func(storedKey []byte) bool) (serverKey []byte) {
	session := Session{user: e.User, mechanism: c.Mechanism}
	switch {
	case knows(c.StoredKey):
		session.storedKey, serverKey = c.StoredKey, c.ServerKey
	case c.Old != nil && knows(c.Old.StoredKey):
		session.storedKey, serverKey = c.Old.StoredKey, c.Old.ServerKey
	}
	if session.storedKey != nil && session.Check(image, time.Now()) == nil {
		e.Done, e.Session = true, session
	}
	return serverKey
}

// unescapeName undoes the escaping of a user name in a SCRAM message.
var unescapeName = strings.NewReplacer("=2C", ",", "=3D", "=")

// challenge answers SCRAM's client-first message with the server-first one (RFC 5802).
func (e *Exchange) challenge(image *metadata.Image, message string) (string, error) {
	// The fields are the channel binding flag, the authorization ID, the user, the nonce and any extensions.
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

// verify checks SCRAM's client-final message, and returns the server-final one.
//
// This step is why the exchange does not use github.com/xdg-go/scram. librdkafka before 2.6.1, and so
// most builds of kcat, repeats its own nonce in front of the joined one. That library demands the exact
// nonce, and the message cannot be repaired on its way in, because the proof covers the bytes as sent.
func (e *Exchange) verify(image *metadata.Image, message string) (string, error) {
	proven, encoded, _ := strings.Cut(message, ",p=")
	proof, err := base64.StdEncoding.DecodeString(encoded)
	fields := strings.SplitN(proven, ",", 3)
	// The nonce need only end with ours, as in Kafka 3.9.
	if err != nil || len(fields) < 2 || fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(e.header)) ||
		!hasValue(fields[1], "r=") || !strings.HasSuffix(fields[1], e.nonce) {
		return "", errors.New("the final SCRAM message is garbled, or belongs to another exchange")
	}
	transcript := e.transcript + "," + proven
	serverKey := e.prove(image, e.credential, func(storedKey []byte) bool { return e.mechanism.VerifyProof(storedKey, transcript, proof) })
	if !e.Done {
		return "", errCredentials
	}
	return "v=" + base64.StdEncoding.EncodeToString(e.mechanism.HMAC(serverKey, transcript)), nil
}
