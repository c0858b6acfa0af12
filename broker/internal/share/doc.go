// Package share serves share groups (KIP-932) on the leaders of their partitions: it hands out
// records, takes acknowledgements, and writes to dead-letter topics. Membership is the group
// coordinator's job, and package inflight makes the decisions about each record.
//
// # Durable state
//
// The group coordinator stores the progress of each share partition, in the group's partition of
// __consumer_offsets. A leader first claims that state, and gets it with a new state epoch. From then
// on the coordinator refuses writes of any earlier epoch. Resetting or deleting a group's offsets ends
// the epoch too.
//
// Each write carries a partition's whole progress, and so can be repeated. A broker has one write in
// flight for each group, and all that changes meanwhile goes into the next.
//
// # Life of a request
//
//  1. [Manager.Begin] finds or opens the member's share session.
//  2. [Request.Acknowledge] changes the state in memory, which at once makes room for other members.
//  3. [Request.Fetch] acquires records from a partition only after a write of it has succeeded that began
//     after the request did. That is usually the write of step 2. It proves that no other leader has
//     taken over, and so that none has confirmed an acknowledgement of those records.
//  4. [Request.Acknowledged] waits until the acknowledgements are durable.
//  5. [Request.End] closes the session, if the request asked for that.
//
// # Locks
//
// Manager.mu guards the sessions and the map of groups. It comes before shareGroup.mu, which guards
// all of one group's partitions. Neither is held during I/O. Fetches of one share partition take turns
// to read its log, so that they do not all read the same records.
package share
