package records

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// loginWatch notices that a broker has refused a login, as when the user is deleted while a command runs.
// The Kafka client would retry that for ever, in silence.
type loginWatch struct{ refusal atomic.Pointer[error] }

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (w *loginWatch) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if errors.Is(err, kerr.SaslAuthenticationFailed) {
		w.refusal.Store(&err)
	}
}

func (w *loginWatch) err() error {
	if refusal := w.refusal.Load(); refusal != nil {
		return fmt.Errorf("cannot log in any longer: %w", *refusal)
	}
	return nil
}
