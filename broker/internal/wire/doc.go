// Package wire serves Kafka's protocol on client connections. It accepts them, completes TLS, reads
// and decodes requests, passes each to the connection's Handler, and writes the responses. What a
// request means is the business of package api, which implements Handler.
//
// # Ordering
//
// On one connection, requests take effect in order and responses leave in order. One goroutine reads
// the connection and runs its requests one at a time. The only overlap is that a Produce request may
// wait for its replicas while the Produce requests behind it are appended. Such waiting responses are
// queued for a second goroutine, and any other request first waits until that queue is empty.
//
// # Waking followers
//
// Produce requests that arrive together are appended as one burst, and the followers are woken once
// for all of them. Nothing in a burst waits, and the wake-up is deferred in the one function that runs
// it, connection.appendBurst. So a connection never waits between an append and its wake-up.
//
// # Limits
//
// A Server bounds what all its clients together can hold: connections (admission.go), buffers for
// requests (package inbuf), memory for decoded requests (decoded.go) and responses that are not being
// read (send.go). Small requests and responses touch none of these shared limits.
package wire
