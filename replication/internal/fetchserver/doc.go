// Package fetchserver is the leader's side of the replication protocol that package stream defines.
//
// A Server has one Session for each connection from a follower. As in a Kafka fetch session
// (KIP-227), the follower names a partition only when its fetch offset has changed, and the Session
// visits only the partitions that are marked ready. A Follower is one partition within a Session.
// It reaches the partition only through the Leader interface.
//
// # Who answers a fetch
//
// A connection has one fetch outstanding, or several if it is a distant one (pipeline.go). If there is
// nothing to send, the fetch is parked, and whichever goroutine unparks it must answer it or park it again.
// There are three:
//
//   - The reader, which runs Serve, answers a fetch as it arrives, or when the follower interrupts it.
//   - An appender that calls TryRespond answers directly, which saves a goroutine switch on the path
//     of every acks=all write. It does so only if that takes no waiting: every ready partition is in
//     sync and at the tail of its log, the response is small, and the socket has room.
//   - The responder, the Session's second goroutine, answers in every other case.
//
// So only a connection's own two goroutines ever wait for its socket, or read old records for it. The
// reader passes a large response to the responder, so that it goes on reading while that is sent.
//
// # Slow links
//
// A response is limited to what the connection has lately carried in a quarter of a second (pace.go),
// and a larger batch is sent in pieces (pieces.go). So no partition waits long for another.
//
// # Locks
//
// Session.mu is taken before a partition's lock and before Server.mu, and a new session takes its own
// before that of the session which it replaces. Appenders only ever try it. Session.changedMu and the
// ready queue's lock are innermost.
package fetchserver
