// Package workqueue has the two parts from which the replica manager schedules disk work: a
// Sequencer keeps one partition's jobs in order, and a Pool bounds how many run in one log
// directory. Neither holds a goroutine while it is idle, nor a lock while a job runs.
package workqueue

import "sync"

// Job starts a piece of work without blocking, and arranges for done to be called once when the
// work is over.
type Job func(done func())

// Sequencer runs the jobs of each key one after another, in the order of submission. Jobs of
// different keys do not wait for each other. The zero value is ready for use.
type Sequencer[K comparable] struct {
	mu   sync.Mutex
	busy map[K]*backlog
}

// backlog is what waits for the running job of one key.
type backlog struct {
	jobs []Job
	idle chan struct{} // made by Idle, and closed when the last job is done
}

// Submit starts job now if its key is idle, and otherwise from the done of the job before it.
func (s *Sequencer[K]) Submit(key K, job Job) {
	s.mu.Lock()
	if b := s.busy[key]; b != nil {
		b.jobs = append(b.jobs, job)
		s.mu.Unlock()
		return
	}
	if s.busy == nil {
		s.busy = map[K]*backlog{}
	}
	s.busy[key] = new(backlog)
	s.mu.Unlock()
	s.start(key, job)
}

func (s *Sequencer[K]) start(key K, job Job) {
	job(func() {
		if next := s.next(key); next != nil {
			s.start(key, next)
		}
	})
}

// next removes the key's oldest waiting job. If there is none, the key becomes idle.
func (s *Sequencer[K]) next(key K) (job Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.busy[key]
	if len(b.jobs) > 0 {
		job, b.jobs[0], b.jobs = b.jobs[0], nil, b.jobs[1:]
		return job
	}
	if delete(s.busy, key); len(s.busy) == 0 {
		s.busy = nil // A map never shrinks, and after a start it has held every partition.
	}
	if b.idle != nil {
		close(b.idle)
	}
	return nil
}

// Idle returns a channel that is closed when key has no job left, or nil if it has none now.
func (s *Sequencer[K]) Idle(key K) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.busy[key]
	if b == nil {
		return nil
	}
	if b.idle == nil {
		b.idle = make(chan struct{})
	}
	return b.idle
}

// Pool runs tasks, oldest first, on a bounded number of goroutines.
type Pool struct {
	limit int
	owner *sync.WaitGroup

	mu      sync.Mutex
	tasks   []func()
	workers int
}

// NewPool returns a Pool of at most limit goroutines, which owner waits for.
func NewPool(limit int, owner *sync.WaitGroup) *Pool { return &Pool{limit: limit, owner: owner} }

// Submit queues task. It never blocks.
func (p *Pool) Submit(task func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tasks = append(p.tasks, task)
	if p.workers < p.limit {
		p.workers++
		p.owner.Go(p.work)
	}
}

func (p *Pool) work() {
	for task := p.next(); task != nil; task = p.next() {
		task()
	}
}

// next removes the oldest task. If there is none, the calling worker no longer counts.
func (p *Pool) next() (task func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.tasks) == 0 {
		p.tasks = nil
		p.workers--
		return nil
	}
	task, p.tasks[0], p.tasks = p.tasks[0], nil, p.tasks[1:]
	return task
}
