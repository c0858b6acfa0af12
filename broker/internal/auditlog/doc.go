// Package auditlog is a broker's part in the audit trail. Every event takes the same way: it is committed to a backlog in
// the metadata, and the leader of the audit topic's partition for its kind moves it from there into the topic.
//
// The controller adds the events for a change of the metadata to that change's own Raft entry. All other events come
// from a broker's Recorder:
//
//   - A change outside the metadata, such as that of a group's offsets, is recorded as audit.Started before it is made,
//     and again with its outcome. Without a controller, the first record goes to a file on the broker instead.
//   - Refusals are counted, so that each distinct one takes about one event a minute.
//
// A Trail does the work that needs the metadata: it writes the log lines of the controller's events, fills the topic and
// answers queries.
package auditlog
