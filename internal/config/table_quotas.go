package config

import "time"

var (
	quotaWindows = define(sectionQuotas, "quota.window.num", integer(1), "11",
		"Sets the burst that an idle client may use: its quota rate times the length of this many windows minus one, and at least one window.")
	quotaWindowSeconds = define(sectionQuotas, "quota.window.size.seconds", integer(1), "1",
		"The length of one quota window, and the longest that `request_percentage` throttles one request.")

	MaxLoggingIn = define(sectionQuotas, "cluster.login.max.connections", integer(1), "2000",
		"The maximum number of client connections that are in their TLS handshake or first login. A further one closes the oldest of the address that has the most.")
	LoginMaxDelay = define(sectionQuotas, "cluster.login.max.delay.ms", millis(0), "4000",
		"The longest that the outcome of a login is withheld from an address with many failed logins, but at most half of `cluster.login.timeout.ms`. 0 withholds none.")
)

// QuotaBurst is the longest time for which an idle client accumulates unused quota.
func (s *Settings) QuotaBurst() time.Duration {
	const longest = 24 * 60 * 60
	return time.Duration(min(int64(max(quotaWindows.Get(s)-1, 1))*int64(quotaWindowSeconds.Get(s)), longest)) * time.Second
}

// QuotaWindow is the length of one quota window.
func (s *Settings) QuotaWindow() time.Duration {
	return time.Duration(quotaWindowSeconds.Get(s)) * time.Second
}
