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
	"github.com/ikada-io/ikada/internal/scram"
)

// listenerTLS is nil for a listener without.
func (p *parts) listenerTLS(listener string) (func() *tls.Config, error) {
	protection := p.settings.Protection(listener)
	if protection.TLS == nil {
		return nil, nil
	}
	server, err := keystore.NewServer(protection.Stores, protection.TLS, func(err error) {
		if err != nil {
			p.log.Warn("the certificate files have changed, but the former ones stay in use", zap.String("listener", listener), zap.Error(err))
		} else {
			p.log.Info("reloaded the certificates", zap.String("listener", listener))
		}
	})
	return server.Config, err
}

func (p *parts) authorizer() *auth.Authorizer {
	enabled, superUsers, allowUnlisted := p.settings.Authorization()
	if !enabled {
		return nil
	}
	return &auth.Authorizer{SuperUsers: superUsers, AllowUnlisted: allowUnlisted}
}

// createFirstUser runs on every broker before it serves, so it does not matter which one founds.
func (p *parts) createFirstUser(ctx context.Context) error {
	if p.node.Image().UserCount() > 0 {
		return nil
	}
	name, password, err := p.settings.FirstAdministrator()
	if err != nil {
		return fmt.Errorf("cannot create the first administrator: %w", err)
	}
	if name == "" {
		return nil
	}
	user, err := scram.NewUser(name, password)
	if err != nil {
		return err
	}
	p.log.Info("the cluster has no users; creating the first administrator", zap.String("user", name))
	return p.node.Controller().CreateFirstUser(ctx, user)
}

func (p *parts) connectionLimit(address netip.Addr) int {
	for _, override := range config.MaxConnectionsOverrides.Get(p.settings) {
		if override.Address == address {
			return int(override.Limit)
		}
	}
	return int(config.MaxConnectionsPerIP.Get(p.settings))
}
