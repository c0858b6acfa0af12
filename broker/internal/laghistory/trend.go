package laghistory

import (
	"math"

	"github.com/ikada-io/ikada/internal/admin"
)

const (
	// A trend rests on the last shortWindow samples if they show it clearly, and otherwise on the last longWindow.
	shortWindow, longWindow = 7, 31
	// minReads is how many samples must show progress before a rate is worked out from them.
	minReads = 3
	// keepsUpWithin is the longest wait of a group that keeps up, in seconds. It allows for the time between commits.
	keepsUpWithin = 30
	// stalledAfter is how long records must have waited, and a group have stood still, before it has stalled.
	stalledAfter = 60
)

// sample is a group's lag at one time, in one topic or in all.
type sample struct {
	// records is admin.Unknown if the lag of some partition was.
	records int64
	// read is how many offsets the group has passed since the previous sample. It is restarted if the two cannot be
	// compared, because an offset has moved back, or partitions have been added.
	read int64
	wait admin.Wait
}

const restarted = -1

// plus adds up the samples of two topics or partitions.
func (s sample) plus(other sample) sample {
	sum := sample{s.records + other.records, s.read + other.read, s.wait.Max(other.wait)}
	if s.records == admin.Unknown || other.records == admin.Unknown {
		sum.records = admin.Unknown
	}
	if s.read == restarted || other.read == restarted {
		sum.read = restarted
	}
	return sum
}

// estimate says where a lag is heading. The samples are in order, and times has the time of each.
func estimate(times []second, samples []sample) admin.Trend {
	samples = comparableTail(samples[max(0, len(samples)-longWindow):])
	if len(samples) == 0 {
		return admin.Trend{State: admin.TrendUnknown}
	}
	times = times[len(times)-len(samples):]
	last := len(samples) - 1
	movedAt := last
	for movedAt > 0 && samples[movedAt].read == 0 {
		movedAt--
	}
	switch wait := samples[last].wait; {
	case !wait.AtLeast && (wait.Seconds == 0 || wait.Seconds <= keepsUpWithin && movedAt > 0):
		return admin.Trend{State: admin.TrendKeepingUp}
	case wait.Seconds >= stalledAfter && times[last]-times[movedAt] >= stalledAfter:
		return admin.Trend{State: admin.TrendStalled}
	}
	from := max(0, len(samples)-shortWindow)
	if trend := fit(times[from:], samples[from:]); trend.PerSecond != 0 {
		return trend
	}
	return fit(times, samples)
}

// comparableTail returns the samples after the last unknown one, and from the last restart or forward seek on.
func comparableTail(samples []sample) []sample {
	for i := len(samples) - 1; i >= 0; i-- {
		if samples[i].records == admin.Unknown {
			samples = samples[i+1:]
			break
		} else if samples[i].read == restarted {
			samples = samples[i:]
			break
		}
	}
	// A commit does not say whether it follows reading or a seek. A step that dwarfs all others is taken for a seek.
	var total, largest float64
	var steps, at int
	for i := 1; i < len(samples); i++ {
		read := float64(samples[i].read)
		if total += read; read > 0 {
			steps++
		}
		if read > largest {
			largest, at = read, i
		}
	}
	if steps > 1 && largest > 10*(total-largest)/float64(steps-1) {
		return samples[at:]
	}
	return samples
}

// fit lays a line through the lag by least squares, from the sample before the first progress on. The lag is steady
// unless the line's rise is large compared with the scatter around it, which commits at long intervals cause.
func fit(times []second, samples []sample) admin.Trend {
	for len(samples) > 1 && samples[1].read == 0 {
		times, samples = times[1:], samples[1:]
	}
	var reads int
	var read, meanTime, meanLag float64
	n := float64(len(samples))
	for i, s := range samples {
		if i > 0 && s.read > 0 {
			reads, read = reads+1, read+float64(s.read)
		}
		meanTime, meanLag = meanTime+float64(times[i])/n, meanLag+float64(s.records)/n
	}
	span := float64(times[len(times)-1] - times[0])
	if reads < minReads || span <= 0 {
		return admin.Trend{State: admin.TrendUnknown}
	}
	var timeSquares, lagSquares, products float64
	for i, s := range samples {
		t, lag := float64(times[i])-meanTime, float64(s.records)-meanLag
		timeSquares, lagSquares, products = timeSquares+t*t, lagSquares+lag*lag, products+t*lag
	}
	slope := products / timeSquares
	scatter := math.Sqrt(max(0, lagSquares-slope*products) / n)
	switch rise := math.Abs(slope) * span; {
	case rise <= max(4*scatter, read/100):
		return admin.Trend{State: admin.TrendSteady}
	case slope > 0:
		return admin.Trend{State: admin.TrendGrowing, PerSecond: slope}
	}
	return admin.Trend{State: admin.TrendShrinking, PerSecond: slope, SecondsToZero: float64(samples[len(samples)-1].records) / -slope}
}
