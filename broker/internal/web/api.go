package web

import (
	"fmt"
	"net/http"
	"time"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/httpapi"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/operations/cluster"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func (s *handler) api() http.Handler {
	return httpapi.New(httpapi.Options{
		Cluster: s.Node, Self: s.Self.ID, Gate: s, Rights: s.Access, RefuseChanges: s.refuseChanges, Stale: s.staleReason,
		Decompression: s.Decompression, Life: s.life, Addresses: &cluster.AddressCheck{Dial: s.Network.Dial},
	})
}

// RecordRefusal implements httpapi.Gate.
func (s *handler) RecordRefusal(caller tunnel.Principal, action string, cause error) {
	s.Access.RecordRefusal(caller, action, cause)
}

// refuseChanges is httpapi.Options.RefuseChanges.
func (s *handler) refuseChanges() error {
	if config.HTTPReadOnly.Get(s.settings) {
		return httpapi.Refusal(http.StatusForbidden, "nothing can be changed over HTTP, because this broker has http.read.only=true")
	}
	if err := decide.RequireLevel(s.Node.Image(), version.LevelHTTPChanges, "changes over HTTP"); err != nil {
		return httpapi.Refusal(http.StatusConflict, err.Error())
	}
	return nil
}

// staleReason is httpapi.Options.Stale. It allows for as long a silence as the controller does before it fences a broker,
// so that load alone does not set it off.
func (s *handler) staleReason() string {
	if s.Node.ControllerID() == metadata.NoBroker {
		return fmt.Sprintf("Broker %d knows of no controller, so what it knows of the cluster may be out of date.", s.Self.ID)
	}
	longestSilence := config.BrokerSessionTimeout.Get(s.settings) + config.BrokerHeartbeatInterval.Get(s.settings)
	switch {
	case time.Since(s.Node.ControllerContact()) > longestSilence:
		return fmt.Sprintf("Broker %d has lost contact with the controller, so what it knows of the cluster may be out of date.", s.Self.ID)
	case time.Since(s.Node.MetadataCurrentAt()) > longestSilence:
		return fmt.Sprintf("Broker %d lags behind the controller's metadata, so what it knows of the cluster may be out of date.", s.Self.ID)
	}
	return ""
}
