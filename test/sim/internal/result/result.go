// Package result is what one simulated run tells the command that started it.
package result

import "time"

// Prefix starts the line of a run's output that holds its Result as JSON. All other lines are its history.
const Prefix = "RESULT "

// Result is the outcome of a run.
type Result struct {
	// Violation is the first line of what went wrong, or empty.
	Violation string
	// Digest covers the history and every choice of the scheduler.
	Digest    string
	Simulated time.Duration
	// Counts has the operations, the faults, and the messages that brokers logged.
	Counts map[string]int
}

// Excused begins the name of each count of a run that has met one of the manual's limits, and so was checked less.
const Excused = "excused: "
