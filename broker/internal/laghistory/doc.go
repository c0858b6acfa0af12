// Package laghistory keeps the recent lag of the groups that this broker coordinates, in memory.
//
// At each admin.LagInterval the [Service] reads the groups' offsets, and asks each leader once where its partitions
// start and end. From the ends it learns when each offset arrived. The lag in seconds is the time since the arrival
// of the oldest record that a group has not read, by this broker's monotonic clock, so producers' timestamps play no
// part. Of a record that was already there when the sampling began, only a lower bound is known.
//
// An offset does not always hold a record that a consumer waits for. Where a group stands still behind the end, the
// leader is asked for the first such record, which passes over transaction markers, aborted records and the gaps that
// compaction leaves.
//
// timeline.go has the arrival times, history.go the samples and trend.go the estimate. They use no clock and no I/O.
package laghistory
