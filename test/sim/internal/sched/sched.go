//go:build sim

// Package sched controls the scheduler that package overlay adds to the Go runtime. A program that uses it
// links only with that overlay.
package sched

import _ "unsafe" // for go:linkname

// Process numbers a simulated process. Goroutines and timers belong to the process of their creator, and
// the first goroutine to process 0.
type Process uint32

// Run runs main in a synctest bubble, and draws each choice of the runtime from the seed. main must exit the program.
//
//go:linkname Run runtime.simRun
func Run(seed uint64, main func())

// State is the state of the runtime's random numbers. Two runs that differ in any choice end in different states.
//
//go:linkname State runtime.simState
func State() uint64

// PreemptEvery lets other goroutines run before one lock of a mutex in so many. With 0, and always in
// process 0, a goroutine runs until it blocks.
//
//go:linkname PreemptEvery runtime.simPreemptEvery
func PreemptEvery(locks uint32)

// Enter moves the calling goroutine into a process.
//
//go:linkname Enter runtime.simEnter
func Enter(Process)

// Current returns the process of the calling goroutine.
//
//go:linkname Current runtime.simCurrent
func Current() Process

// Hold keeps a percentage of the process's goroutines asleep when they are woken. With 100 the process is
// paused, and with 0 all its goroutines go on.
//
//go:linkname Hold runtime.simHold
func Hold(p Process, percent uint32)
