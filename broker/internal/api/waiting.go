package api

import (
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// waiting stands in for the parts that a broker lacks while it does not serve clients.
type waiting struct {
	image    func() *metadata.Image
	settings *config.Settings
}

// NewWaiting returns a Service that can only LogIn and AuthorizeOnCluster, by the users and ACLs in image.
func NewWaiting(settings *config.Settings, image func() *metadata.Image, authorizer *auth.Authorizer, logger *zap.Logger) *Service {
	self := &metadata.Broker{}
	for _, listener := range settings.Node().Listeners {
		self.Endpoints = append(self.Endpoints, metadata.Endpoint{Listener: listener.Name, Host: listener.AdvertisedHost})
	}
	return &Service{Self: self, Authorizer: authorizer, Logger: logger, waiting: &waiting{image, settings}}
}

// accessRules is the metadata whose users and ACLs are in force.
func (s *Service) accessRules() *metadata.Image {
	if s.waiting != nil {
		return s.waiting.image()
	}
	return s.Node.Image()
}

func (s *Service) settings() *config.Settings {
	if s.waiting != nil {
		return s.waiting.settings
	}
	return s.Replicas.Settings()
}
