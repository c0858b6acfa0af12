package load

import "time"

var processStart = time.Now()

// now is a monotonic clock that producers and consumers share.
func now() time.Duration { return time.Since(processStart) }

// A schedule says when one of several producers sends. At a fixed rate the times depend only on the start, so
// a stall adds to the latency of every record that it delays (no coordinated omission).
type schedule struct {
	interval time.Duration // 0 at full speed
	offset   time.Duration // spreads the producers over the interval
	alarm    alarm
}

// newSchedule returns the schedule of one producer. In one turn, all producers together send recordsPerTurn
// records.
func newSchedule(rate, recordsPerTurn, producer, producers int) (*schedule, error) {
	if rate == 0 {
		return &schedule{}, nil
	}
	interval := time.Duration(recordsPerTurn) * time.Second / time.Duration(rate)
	alarm, err := newAlarm()
	return &schedule{interval, interval * time.Duration(producer) / time.Duration(producers), alarm}, err
}

func (s *schedule) paced() bool { return s.interval > 0 }

// await waits for a turn and returns when it was due, or false if that is not before the end.
// The first turn always comes, so that a run has samples.
func (s *schedule) await(start, end time.Duration, turn int64) (due time.Duration, ok bool) {
	due = now()
	if s.paced() {
		due = start + s.offset + time.Duration(turn)*s.interval
	}
	if due >= end && turn > 0 {
		return 0, false
	}
	for early := due - now(); early > 0; early = due - now() {
		s.alarm.sleep(early)
	}
	return due, true
}

func (s *schedule) close() {
	if s.paced() {
		s.alarm.close()
	}
}
