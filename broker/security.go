package broker

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/netip"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/keystore"
)

// listenerTLS is nil for a listener without.
func (s *server) listenerTLS(listener string) (func() *tls.Config, error) {
	protection := s.settings.Protection(listener)
	if protection.TLS == nil {
		return nil, nil
	}
	server, err := keystore.NewServer(protection.Stores, protection.TLS, func(err error) {
		if err != nil {
			s.log.Warn("the certificate files have changed, but the former ones stay in use", zap.String("listener", listener), zap.Error(err))
		} else {
			s.log.Info("reloaded the certificates", zap.String("listener", listener))
		}
	})
	return server.Config, err
}

func (s *server) authorizer() *auth.Authorizer {
	enabled, superUsers, allowUnlisted := s.settings.Authorization()
	if !enabled {
		return nil
	}
	return &auth.Authorizer{SuperUsers: superUsers, AllowIfNoACL: allowUnlisted}
}

// createFirstUser runs on every broker before it serves, so it does not matter which one founds.
func (s *server) createFirstUser(ctx context.Context) error {
	if s.node.Image().UserCount() > 0 {
		return nil
	}
	name, password, err := s.settings.FirstAdministrator()
	if err != nil {
		return fmt.Errorf("cannot create the first administrator: %w", err)
	}
	if name == "" {
		return nil
	}
	user, err := auth.NewUser(name, password)
	if err != nil {
		return err
	}
	s.log.Info("the cluster has no users; creating the first administrator", zap.String("user", name))
	return s.node.Controller().CreateFirstUser(ctx, user)
}

func (s *server) connectionLimit(address netip.Addr) int {
	for _, override := range config.MaxConnectionsOverrides.Get(s.settings) {
		if override.Address == address {
			return int(override.Limit)
		}
	}
	return int(config.MaxConnectionsPerIP.Get(s.settings))
}
