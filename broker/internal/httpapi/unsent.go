package httpapi

import "sync"

// These are for the responses above smallResponse that wait for their readers: all of them, and those of one user.
const (
	unsentBytes       = 32 << 20
	unsentBytesOfUser = 24 << 20
	smallResponse     = 64 << 10
)

// unsent counts the memory of large responses until they have been read. It is safe for concurrent use.
type unsent struct {
	mu     sync.Mutex
	total  int
	byUser map[string]int
}

// add counts a response if there is room for it. The outcome of a change is counted even without, because an error in its
// place would say that a write had not happened. allowsChange keeps those bounded.
func (u *unsent) add(principal string, size int, isOutcome bool) bool {
	size = min(size, unsentBytesOfUser)
	u.mu.Lock()
	defer u.mu.Unlock()
	if !isOutcome && (u.total+size > unsentBytes || u.byUser[principal]+size > unsentBytesOfUser) {
		return false
	}
	if u.byUser == nil {
		u.byUser = map[string]int{}
	}
	u.total, u.byUser[principal] = u.total+size, u.byUser[principal]+size
	return true
}

// remove takes back what add has counted.
func (u *unsent) remove(principal string, size int) {
	size = min(size, unsentBytesOfUser)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.total, u.byUser[principal] = u.total-size, u.byUser[principal]-size; u.byUser[principal] == 0 {
		delete(u.byUser, principal)
	}
}

// allowsChange reports whether a user may begin a change. One who has read every response always may.
func (u *unsent) allowsChange(principal string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	own := u.byUser[principal]
	return own == 0 || own < unsentBytesOfUser && u.total < unsentBytes
}
