// Package backup makes a cluster restorable from an object store. Package remote puts the records there. This one
// claims the store, adds the metadata and the groups' offsets, restores all of it, and serves the operator's commands.
//
// # The controller's broker
//
// The broker that is the controller claims the store (claim.go), and runs a writer (writer.go). Four times in each
// interval the writer collects the offsets that have changed, and stores a snapshot if its content differs from the
// last one's. A snapshot has every partition's metadata.RemoteLog, so an upload can be restored once a snapshot has it.
//
// The cluster's metadata forgets a deleted topic, so each snapshot takes those over from the one before (content.go).
// When a deleted topic's time is up, one snapshot marks it, then its objects are deleted, and then a snapshot drops it
// (purge.go). No restore therefore finds a topic whose objects are partly gone.
//
// # Any broker
//
// An operator's request runs on the broker that gets it, which asks the others for their parts (peers.go). A restore
// only reads its store. It keeps no state but the topics that it has created, so running it again finishes it.
package backup
