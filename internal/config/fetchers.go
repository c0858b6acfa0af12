package config

import "runtime"

// MaxReplicaFetchers is the highest num.replica.fetchers.
const MaxReplicaFetchers = 256

// cores is read once, because Go changes it when a container's limit changes.
var cores = runtime.GOMAXPROCS(0)

// ReplicaFetchers returns the number that num.replica.fetchers stands for.
func (s *Settings) ReplicaFetchers() int { return fetchersFor(int(numReplicaFetchers.Get(s)), cores) }

func fetchersFor(setting, cores int) int {
	if setting > 0 {
		return setting
	}
	return min(max(cores/4, 1), 8)
}
