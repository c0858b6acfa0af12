// Package simulation tests a whole cluster under faults, deterministically. It consists only of tests.
//
// Each simulated broker runs the real replication and storage code, and the controller is the real
// package decide with the real heartbeat tracker. The Raft log, the network, the clock and the disks
// are simulated. Gossip, the Kafka protocol and the coordinators are left out.
//
// A run executes one event at a time in a testing/synctest bubble (clock_test.go), and draws every
// choice from one seed, so a failing seed always fails in the same way. After each event, the logs
// are checked against a model of what each partition has committed (model_test.go, check_test.go):
//
//   - No offset ever shows two different records, and no acknowledged record disappears while a
//     replica that held it keeps its data.
//   - Every replica in the ISR or the ELR has every committed record.
//   - Once the faults end, all replicas catch up and a consumer reads the same from each.
//
// TestSimulation injects random faults (random_test.go, faults_test.go), and each TestScenario plays
// a script (scenario_test.go). The brokers use journals only where a test says so, as
// TestSimulationWithJournals does, because such a run need not repeat exactly. To run more seeds, or to
// repeat one with the brokers' logs:
//
//	go test ./broker/internal/simulation -run TestSimulation -sim.seeds 10000
//	go test ./broker/internal/simulation -run TestSimulation -sim.seed 4711 -sim.seeds 1 -sim.logs
package simulation
