package broker

import (
	"fmt"
	"sync"

	"github.com/ikada-io/ikada/broker/internal/oauth"
	"github.com/ikada-io/ikada/internal/config"
)

// tokenVerifiers holds the verifier of each listener that offers OAUTHBEARER, and that of the HTTP port.
type tokenVerifiers struct {
	byListener map[string]*oauth.Verifier
	// running holds the goroutines that read the issuers' keys. They end with the server's context.
	running sync.WaitGroup
}

// startTokenVerifiers begins to read the keys that sign tokens. The HTTP port shares a listener's verifier if
// it shares its settings.
func (s *server) startTokenVerifiers() error {
	s.tokens.byListener = map[string]*oauth.Verifier{}
	started := map[*config.Tokens]*oauth.Verifier{}
	for _, name := range s.settings.ProtectedPorts() {
		settings := s.settings.Protection(name).Tokens
		if settings == nil {
			continue
		}
		if started[settings] == nil {
			verifier, err := oauth.NewVerifier(settings, s.env, s.log.Named("api"))
			if err != nil {
				return fmt.Errorf("listener %s: %w", name, err)
			}
			started[settings] = verifier
			s.tokens.running.Go(func() { verifier.Run(s.ctx) })
		}
		s.tokens.byListener[name] = started[settings]
	}
	return nil
}
