// Package workqueue runs one kind of disk work, such as flushing, for many logs on a bounded number
// of goroutines.
package workqueue

import "sync"

// Queue runs its work function for the keys that are submitted, in order of arrival.
//
// Requests for a key that is already waiting share one run, which makes the queue a group commit
// and bounds its length by the number of keys. Two runs for one key never overlap, so a slow key
// occupies only one worker. Workers start on demand and exit when the queue is empty.
type Queue[K comparable] struct {
	work       func(K) error
	maxWorkers int

	// mu is never held during a run or a callback.
	mu      sync.Mutex
	jobs    map[K]*job // the keys that are waiting or running
	waiting []K
	workers int
	idle    sync.Cond // signalled when workers falls to zero
}

// job holds the requests for one key that no run has picked up yet.
type job struct {
	requested bool
	callbacks []func(error)
}

// New returns a queue that calls work on at most maxWorkers goroutines at a time.
func New[K comparable](maxWorkers int, work func(K) error) *Queue[K] {
	q := &Queue[K]{work: work, maxWorkers: maxWorkers, jobs: map[K]*job{}}
	q.idle.L = &q.mu
	return q
}

// Submit asks for a run that begins after this call, and returns at once. A worker then calls
// done, unless it is nil, with the result. It may submit more work, but must not wait for it.
func (q *Queue[K]) Submit(key K, done func(error)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	j := q.jobs[key]
	if j == nil {
		j = q.add(key)
	}
	j.requested = true
	if done != nil {
		j.callbacks = append(j.callbacks, done)
	}
}

// SubmitIfAbsent asks for a run, unless one for the key is already waiting or running. It suits a
// caller that polls, and will ask again if the work is still needed.
func (q *Queue[K]) SubmitIfAbsent(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.jobs[key] == nil {
		q.add(key)
	}
}

// Len returns the number of keys that are waiting or running.
func (q *Queue[K]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.jobs)
}

// Wait blocks until no work is left and every callback has returned.
func (q *Queue[K]) Wait() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.workers > 0 {
		q.idle.Wait()
	}
}

func (q *Queue[K]) add(key K) *job {
	j := &job{requested: true}
	q.jobs[key], q.waiting = j, append(q.waiting, key)
	if q.workers < q.maxWorkers {
		q.workers++
		go q.runWorker()
	}
	return j
}

func (q *Queue[K]) runWorker() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		key := q.waiting[0]
		clear(q.waiting[:1])
		q.waiting = q.waiting[1:]
		j := q.jobs[key]
		callbacks := j.callbacks
		*j = job{}

		q.mu.Unlock()
		err := q.work(key)
		for _, done := range callbacks {
			done(err)
		}
		q.mu.Lock()

		if j.requested {
			q.waiting = append(q.waiting, key)
		} else {
			delete(q.jobs, key)
		}
	}
	if q.workers--; q.workers == 0 {
		q.idle.Broadcast()
	}
}
