package overlay

import (
	_ "embed" // for the files that are added to the standard library
	"fmt"
	"path/filepath"
)

var (
	//go:embed added/scheduler.go.txt
	scheduler string
	//go:embed added/hash.go.txt
	hash string
	//go:embed added/sync.go.txt
	syncAdditions string
)

// Runtime returns the overlay of the Go installation in goroot under which a synctest bubble repeats exactly.
// The program must run with GOMAXPROCS=1 and GOGC=off, and start its bubble with package sched.
//
// Every edit only fixes a choice that Go leaves open, so each run is one that the real runtime could make.
func Runtime(goroot string) (Overlay, error) {
	source := filepath.Join(goroot, "src")
	o := Overlay{
		filepath.Join(source, "runtime/sim.go"):               scheduler,
		filepath.Join(source, "internal/runtime/maps/sim.go"): hash,
		filepath.Join(source, "internal/sync/sim.go"):         syncAdditions,
	}
	for _, edits := range [][]Edit{randomness, scheduling, processes, addresses(), {hugePages}} {
		if err := o.Apply(source, edits...); err != nil {
			return nil, fmt.Errorf("the simulation's overlay does not fit this version of Go: %w", err)
		}
	}
	return o, nil
}

// after inserts text behind an anchor.
func after(file, anchor, text string) Edit { return Edit{File: file, Old: anchor, New: anchor + text} }

// randomness draws the hash keys, math/rand, the order of maps, the choice of a select and the order of timers
// that fire together from the seed.
var randomness = []Edit{
	{File: "runtime/rand.go", Old: "globalRand.state.Init(*seed)", New: "globalRand.state.Init([32]byte{})"},
	{File: "runtime/rand.go", Old: "mp.cheaprand = rand()", New: "mp.cheaprand = bootstrapRand()"},
	after("runtime/rand.go", "\nfunc rand() uint64 {", " if true { return simRand() };"),
	{File: "runtime/select.go", Old: "cheaprandn(", New: "randn("},
	{File: "runtime/time.go", Old: "t.rand = cheaprand()", New: "t.rand = rand32()"},
}

// scheduling gives the bubble a run queue of its own, and takes the real clock out of every decision. A wait
// for a mutex lets simulated time pass, since its holder may be waiting for a simulated disk.
var scheduling = []Edit{
	after("runtime/proc.go", "\nfunc runqput(pp *p, gp *g, next bool) {", " if simEnqueue(gp) { return };"),
	after("runtime/proc.go", "\nfunc globrunqput(gp *g) {", " if simEnqueue(gp) { return };"),
	after("runtime/proc.go", "\nfunc runqget(pp *p) (gp *g, inheritTime bool) {", " if sim.runnable > 0 { return simDequeue(), false };"),
	after("runtime/proc.go", "\nfunc runqempty(pp *p) bool {", " if sim.runnable > 0 { return false };"),
	after("runtime/proc.go", "\nfunc retake(now int64) uint32 {", " if true { return 0 };"),
	after("runtime/runtime2.go", "var isIdleInSynctest = [len(waitReasonStrings)]bool{",
		"waitReasonSyncMutexLock: true, waitReasonSyncRWMutexLock: true, waitReasonSyncRWMutexRLock: true,"),
	{File: "internal/sync/mutex.go", Old: "runtime_nanotime()", New: "1", Everywhere: true},
	after("internal/sync/mutex.go", "\nfunc (m *Mutex) Lock() {", " simPreempt();"),
}

// processes gives each goroutine and timer the simulated process of its creator, so that one can be paused.
var processes = []Edit{
	after("runtime/runtime2.go", "bubble  *synctestBubble", "; simProcess uint32"),
	after("runtime/time.go", "\ntype timer struct {", " simProcess uint32"),
	after("runtime/time.go", "t := new(timeTimer)", "; t.simProcess = getg().simProcess"),
	after("runtime/time.go", "gp.bubble = bubble", "; gp.simProcess = t.simProcess"),
	after("runtime/proc.go", "newg.bubble = callergp.bubble", "; newg.simProcess = callergp.simProcess"),
	after("runtime/proc.go", "\nfunc ready(gp *g, traceskip int, next bool) {", " if simHoldWoken(gp) { return };"),
	{File: "runtime/proc.go", Old: "newg := newproc1(fn, gp, pc, false, waitReasonZero)", New: "if simHoldNew(fn, gp, pc) { return }; newg := newproc1(fn, gp, pc, false, waitReasonZero)"},
	{File: "runtime/traceback.go", Old: `print(", synctest bubble ", bubble.id)`, New: `print(", process ", gp.simProcess)`},
}

// addresses keeps the addresses of objects, which differ from run to run, out of the order of maps and of the
// channels in a select.
func addresses() []Edit {
	edits := []Edit{
		after("runtime/chan.go", "\ntype hchan struct {", " simSerial uintptr"),
		after("runtime/chan.go", "c.dataqsiz = uint(size)", "; sim.channels++; c.simSerial = sim.channels"),
		{File: "runtime/select.go", Old: "return uintptr(unsafe.Pointer(c))", New: "return c.simSerial"},
		{File: "internal/sync/hashtriemap.go", Old: "ht.keyHash = mapType.Hasher", New: "ht.keyHash = simHasher(mapType)"},
		after("internal/runtime/maps/table.go", "\nfunc (t *table) split(typ *abi.MapType, m *Map) {",
			` if holdsAddress(typ.Key) { fatal("a map with addresses as keys is too large for the simulation") };`),
	}
	for _, name := range []string{"map", "table", "runtime", "runtime_fast32", "runtime_fast64"} {
		edits = append(edits, Edit{File: "internal/runtime/maps/" + name + ".go", Old: "typ.Hasher(", New: "simHash(typ, ", Everywhere: true})
	}
	return edits
}

// hugePages spares a run most of its page faults. It allocates much, since it seldom collects garbage.
var hugePages = after("runtime/mem.go", "sysMapOS(v, n, vmaName)", "; sysHugePageOS(v, n)")
