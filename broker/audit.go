package broker

import (
	"path/filepath"

	"github.com/ikada-io/ikada/broker/internal/auditlog"
	"github.com/ikada-io/ikada/internal/version"
)

// startAudit connects the broker's audit events to the cluster, and has it fill the partitions of the audit topic that it leads.
func (s *server) startAudit(v *services) {
	s.audit.Attach(auditlog.Cluster{
		HasTrail: func() bool { return s.node.Image().Cluster().Level >= version.LevelAudit }, Report: s.node.Controller().ReportAudit,
		// The file is outside the metadata directory, which a quorum recovery sets aside.
		FS: s.env.FS, Path: filepath.Join(filepath.Dir(s.layout.Node().MetadataDir), auditlog.FileName),
	})
	v.trail = &auditlog.Trail{
		Self: v.self.ID, Image: s.node.Image, ControllerID: s.node.ControllerID, Controller: s.node.Controller(), Replicas: v.replicas, Recorder: s.audit,
	}
	changes := s.node.Subscribe()
	v.background.Go(func() { s.audit.Run(v.ctx) })
	v.background.Go(func() { v.trail.Run(v.ctx, changes) })
}
