package websession

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"time"
)

// maxLogoutsOfUser bounds what one user can make the brokers remember.
const maxLogoutsOfUser = 64

// logouts has, for each user, the Ticket.Expires of the sessions that were ended and have yet to expire, in order. A full
// list also ends every session before its first, so dropping an entry revives none. Merging gives the same result in any
// order. A list is never modified in place.
type logouts map[uint64][]int64

// keyOf keeps the entries small, however long a user's name is.
func keyOf(user string) uint64 {
	sum := sha256.Sum256([]byte(user))
	return binary.BigEndian.Uint64(sum[:])
}

// floor returns the Ticket.Expires up to which all of a user's sessions have ended, or 0.
func (l logouts) floor(user string) int64 {
	if list := l[keyOf(user)]; len(list) >= maxLogoutsOfUser {
		return list[0]
	}
	return 0
}

func (l logouts) has(ticket Ticket) bool {
	return ticket.Expires <= l.floor(ticket.User) || slices.Contains(l[keyOf(ticket.User)], ticket.Expires)
}

// merge adds more, drops what has expired, and reports whether anything was new.
func (l logouts) merge(more logouts, now time.Time) (grown bool) {
	unexpired := func(list []int64) []int64 {
		first, _ := slices.BinarySearch(list, now.UnixNano())
		return list[first:]
	}
	for user, list := range l {
		l[user] = unexpired(list)
	}
	for user, list := range more {
		all := unexpired(slices.Compact(slices.Sorted(slices.Values(slices.Concat(l[user], list)))))
		all = all[max(0, len(all)-maxLogoutsOfUser):]
		grown = grown || !slices.Equal(all, l[user])
		l[user] = all
	}
	maps.DeleteFunc(l, func(_ uint64, list []int64) bool { return len(list) == 0 })
	return grown
}
