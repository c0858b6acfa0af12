// Package peer implements the cluster port, which carries all traffic between the brokers of a cluster.
//
// A connection goes through up to four steps:
//
//  1. If the cluster has a secret, the two sides authenticate each other with TLS ([Authenticator]).
//  2. They exchange hello messages (handshake.go), which check that they support the same cluster
//     level, belong to the same cluster and cluster epoch, and that the callee is the node that the
//     caller means to reach.
//  3. Two members of one cluster then verify each other's process ([ProcessVerifier]), which detects
//     a broker that runs on a copy of another's data directory.
//  4. The connection carries the one [Stream] that the caller named.
//
// [Port] is this node's end. Nodes are dialled by ID, and the [AddressBook] resolves an ID to an
// address. A stream can be used as a raw connection ([Port.Handle], [Port.Dial]), for one request
// and its reply ([Serve], [Port.Call]), for frequent requests on reused connections ([ServeMany],
// [Pool]), or as the transport of a library that has its own protocol ([Channel]).
package peer
