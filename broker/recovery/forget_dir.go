package recovery

import (
	"github.com/ikada-io/ikada/broker/internal/logdirs"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/raftfsm"
)

// ForgetDir tells a broker that its missing directory at path is gone for good (`ikada log forget-dir`).
// It takes effect at the broker's next start, unless the directory is back by then.
func ForgetDir(machine env.Env, raftBackend raftfsm.Backend, node config.Node, path string) error {
	return logdirs.Forget(logdirs.Options{Env: machine, RaftBackend: raftBackend, Node: node}, path)
}
