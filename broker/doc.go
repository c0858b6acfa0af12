// Package broker runs an Ikada broker, in the ikada command or inside another program.
//
//	b, err := broker.Start(broker.Config{Settings: map[string]string{"log.dirs": dir}})
//	if err != nil { ... }
//	defer b.Stop()
//	err = b.WaitReady(ctx) // Kafka clients can now connect to b.Addr().
//
// This package and broker/brokertest are the Go API that Ikada keeps stable. Every other package in
// the module may change in any release.
//
// The package itself only builds a broker's parts, connects them and stops them in order. Storage
// opens first, then the node joins the Raft cluster and registers with the controller, then
// replication and the coordinators start, and last the client ports open. All of them take their
// files, network and random numbers from one env.Env, which Start makes.
package broker
