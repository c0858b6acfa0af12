package membership

import (
	"testing"

	"github.com/ikada-io/ikada/metadata"
)

func TestANewIDAtAnotherBrokersAddressIsWarnedOf(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := w.machines(3)
		dead := machines[2]
		dead.endpoints = []metadata.Endpoint{{Listener: "PLAINTEXT", Host: "c", Port: 9092}}
		startAll(machines...)
		dead.kill()
		machines[0].awaitState(3, metadata.Fenced)
		dead.settings["log.dirs"] = dead.newDir()
		delete(dead.settings, "broker.id")
		dead.start().awaitLog("start it on empty data directories with --id 3, and run `ikada broker remove 4`")
	})
}
