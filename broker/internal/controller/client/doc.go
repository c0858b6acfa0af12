// Package client sends requests to the active controller from any broker, and defines the
// operations that the controller serves.
//
// An operation ties a name on the wire to a decision in package decide. [Client] has a method for
// each: it encodes the request, sends it to the Raft leader over the cluster port, retries across
// elections, and returns once this broker has applied the outcome. The controller finds the same
// operation by name in [Operations], and runs its decision.
//
// To add a request type, write its decision, name it with define, and give Client a method that
// calls it. A new operation needs a new cluster level, because an older controller does not know it.
package client
