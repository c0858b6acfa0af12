package identity

import (
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// A data directory records the processes that have run on it (metadata.StartHistory), and the metadata
// records each broker's last registration. If that was made by a process which the directory does not
// know, the directory is an older copy: the broker has since run on another.

// maxIncarnations bounds the record of starts that never got as far as registering.
const maxIncarnations = 64

// RecordStart adds this process to the start history. It must come before the registration, or after a
// crash the directory would take its own registration for that of a newer copy.
func (l *Local) RecordStart() error {
	last, err := l.Store.LastIndex()
	if err != nil {
		return err
	}
	return l.Store.UpdateNodeState(func(state *raftfsm.NodeState) {
		known := state.Starts.Incarnations
		// Only the first start after a registration sets this. By a later one, the log may have entries
		// that were copied from the peers.
		if len(known) == 1 {
			state.Starts.LastIndex = last
		}
		state.Starts.Incarnations = append(slices.Clip(known[max(0, len(known)+1-maxIncarnations):]), l.Incarnation)
	})
}

// RecordRegistration stores the broker ID and the broker epoch that the controller has given this process.
func (l *Local) RecordRegistration(registered *metadata.Broker) error {
	err := l.Store.UpdateNodeState(func(state *raftfsm.NodeState) {
		state.Starts = metadata.StartHistory{Epoch: registered.Epoch, Incarnations: []string{l.Incarnation}}
	})
	if err == nil {
		err = l.Store.UpdateIdentity(func(identity *raftfsm.Identity) { identity.Broker = registered.ID })
	}
	if err != nil {
		return err
	}
	return l.syncProperties()
}

// RecordShutdownRequest must come before a request for a controlled shutdown. The controller records the
// request too, and a directory that does not know of it is an older copy.
func (l *Local) RecordShutdownRequest() error {
	return l.Store.UpdateNodeState(func(state *raftfsm.NodeState) { state.Starts.ShutdownRequested = true })
}

// CheckNotOlderCopy fails if last, the node's last registration, was made from another data directory.
func (l *Local) CheckNotOlderCopy(last *metadata.Broker) error {
	if l.Store.NodeState().Starts.IsOlderCopy(last) {
		return l.OlderCopyError()
	}
	return nil
}

// OlderCopyError tells the operator that this data directory is an older copy, and what to do.
func (l *Local) OlderCopyError() error {
	return fmt.Errorf("this data directory is an older copy: %s has gone on from another since it was made. Start that one if it still exists. "+
		"If it is lost, move %s away and start again: the broker rejoins as a new node, and catches up from the others. "+
		"If most voters are such copies, run `ikada cluster recover` on a broker that is up to date", l.describe(), l.options.Settings.MetadataDir)
}

// DuplicateError tells the operator that another process runs on a copy of this data directory, and what to do.
func (l *Local) DuplicateError(runningAt string) error {
	return fmt.Errorf("this data directory is a copy: %s is already running at %s. To move the broker, stop it there first. "+
		"To add a broker, start with an empty directory. To run copies beside the original, as in a restore drill, "+
		"give them a new secret from `ikada cluster secret`, and name only copies in --join", l.describe(), runningAt)
}

func (l *Local) describe() string {
	if id := l.Store.Identity().Broker; id != metadata.NoBroker {
		return fmt.Sprint("broker ", id)
	}
	return "node " + string(l.ID)
}
