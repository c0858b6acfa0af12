package config

import "time"

var (
	quotaWindows = define(sectionQuotas, "quota.window.num", integer(1), "11",
		"A client that has been idle may use at once what its quota gives in this many windows less one, and at least in one.")
	quotaWindowSeconds = define(sectionQuotas, "quota.window.size.seconds", integer(1), "1",
		"The length of such a window.")
)

// QuotaBurst is the time for which an idle client saves up its quota.
func (s *Settings) QuotaBurst() time.Duration {
	const longest = 24 * 60 * 60
	return time.Duration(min(int64(max(quotaWindows.Get(s)-1, 1))*int64(quotaWindowSeconds.Get(s)), longest)) * time.Second
}
