package config

import "time"

var (
	quotaWindows = define(sectionQuotas, "quota.window.num", integer(1), "11",
		"Sets the burst that an idle client may use: its quota rate times the length of this many windows minus one, and at least one window.")
	quotaWindowSeconds = define(sectionQuotas, "quota.window.size.seconds", integer(1), "1",
		"The length of one quota window.")
)

// QuotaBurst is the longest time for which an idle client accumulates unused quota.
func (s *Settings) QuotaBurst() time.Duration {
	const longest = 24 * 60 * 60
	return time.Duration(min(int64(max(quotaWindows.Get(s)-1, 1))*int64(quotaWindowSeconds.Get(s)), longest)) * time.Second
}
