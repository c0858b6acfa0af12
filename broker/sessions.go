package broker

import (
	"context"
	"path/filepath"

	"github.com/ikada-io/ikada/broker/internal/websession"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// startSessions runs the console's sessions. A broker without an HTTP port has them too, to pass on the others' logouts.
func (s *server) startSessions(v *services) {
	v.sessions = websession.New(websession.Options{
		Self: v.self.Node, Image: s.node.Image, Secrets: s.secrets, Env: s.env,
		HasLogins: s.settings.RequiresLogin(), Timeout: config.HTTPSessionTimeout.Get(s.settings),
		// The election of another controller must not send everybody to the login page.
		ControllerContact: s.node.ControllerContact, CutOffAfter: 3 * config.BrokerSessionTimeout.Get(s.settings),
		Path: filepath.Join(filepath.Dir(s.layout.Node().MetadataDir), websession.FileName), Call: s.callLogouts, Logger: s.log.Named("http"),
	})
	v.background.Go(func() { v.sessions.Run(v.ctx) })
}

func (s *server) serveLogouts(port *peer.Port) {
	s.callLogouts = func(ctx context.Context, node metadata.NodeID, request websession.PeerMessage, reply *websession.PeerMessage) error {
		return port.Call(ctx, node, peer.Logouts, request, reply)
	}
	peer.Serve(port, peer.Logouts, onceJoined(s, websession.PeerMessage{}, func(ctx context.Context, services *services, request websession.PeerMessage) websession.PeerMessage {
		return services.sessions.HandlePeerRequest(ctx, request)
	}))
}
