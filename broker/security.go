package broker

import (
	"context"
	"crypto/tls"
	"fmt"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/keystore"
)

// listenerTLS returns a function that gives a listener's current TLS configuration, or nil if the
// listener does not use TLS.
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

// authorizer returns nil if ACLs are switched off.
func (s *server) authorizer() *auth.Authorizer {
	enabled, superUsers, allowUnlisted := s.settings.Authorization()
	if !enabled {
		return nil
	}
	return &auth.Authorizer{SuperUsers: superUsers, AllowIfNoACL: allowUnlisted}
}

// createFirstUser creates the first administrator if the cluster has no users. Every broker calls
// it before it serves clients, so it does not matter which one started the cluster.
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
