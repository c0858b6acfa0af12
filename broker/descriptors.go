package broker

import (
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/fdbudget"
	"github.com/ikada-io/ikada/internal/vfs"
)

// processDescriptors is the budget of all brokers in this process.
var processDescriptors fdbudget.Budget

// shortagePatience is how long a stopping broker waits for file descriptors. It outlasts a controlled
// shutdown and the closing of the clients' connections, which frees some.
const shortagePatience = 10 * time.Second

// joinBudget takes a broker's part of the process's file descriptors. The Env that it returns waits
// whenever there is none to be had.
func joinBudget(machine env.Env, usesOSFiles bool, settings *config.Settings, log *zap.Logger) (*fdbudget.Account, env.Env, error) {
	budget, node := &processDescriptors, settings.Node()
	if !usesOSFiles {
		budget = new(fdbudget.Budget) // Another file system has a limit of its own.
	}
	account, err := budget.Join(fdbudget.Options{
		Limit: machine.FS.MaxOpenFiles(), Logger: log,
		LogDirs: len(node.LogDirs), Listeners: len(node.Listeners), Fetchers: fetchersPerLeader(settings),
	})
	if err != nil {
		return nil, machine, err
	}
	// The watcher comes below the budget, so that a wait for a descriptor is not held against a disk.
	machine = watchDisks(machine, node, log)
	machine.FS, machine.Network = account.FS(machine.FS), account.Network(machine.Network)
	return account, machine, nil
}

// fetchersPerLeader is the most connections that a follower keeps to one leader.
func fetchersPerLeader(settings *config.Settings) int {
	return len(settings.Node().LogDirs) * settings.ReplicaFetchers()
}

// onOS reports whether the broker's files are on the machine's own file system.
func onOS(machine env.Env) bool {
	_, own := machine.FS.(vfs.OS)
	return own
}
