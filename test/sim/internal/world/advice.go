//go:build sim

package world

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/broker/recovery"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/test/sim/internal/sched"
)

// This file holds the errors with which docs/guides/identity.md and disks.md let a broker exit whose files
// were lost, corrupted or copied, and what they tell the operator to do then.

// A Harm is something that was done to a machine's files. It explains some exits of its broker, and no others.
type Harm uint8

// The harms.
const (
	// Damaged is a flipped bit, a deleted file or a replaced disk.
	Damaged Harm = 1 << iota
	// Restored is an older copy of some of the files.
	Restored
	// Cloned is a copy that runs beside the original.
	Cloned
	// leaving is the removal of the broker from the cluster.
	leaving
)

// advice is one error message, with the harms that explain it and what the operator does about it.
type advice struct {
	message *regexp.Regexp
	after   Harm
	// follow is given the message's submatches. It is nil if another start is all that it takes.
	follow func(m *Machine, match []string)
}

// unrecognized is what a broker says of a directory that is mounted, and shows no sign of being its own.
var unrecognized = regexp.MustCompile(`it is empty or gone|it has logs, but has lost the files`)

var manual = []advice{
	{regexp.MustCompile(`this data directory is a copy`), Cloned, nil},
	{regexp.MustCompile(`another process has taken over broker ID`), Cloned, nil},
	{regexp.MustCompile(`belongs to a running broker`), Cloned, nil},
	{regexp.MustCompile(`is an older copy`), Restored | Cloned, (*Machine).removeStore},
	{regexp.MustCompile(`is an older copy: it ends at entry 0,`), Damaged, (*Machine).removeStore},
	{regexp.MustCompile(`another has replaced it`), Restored | Cloned, (*Machine).removeStore},
	{regexp.MustCompile(`cannot use the metadata store in \S+ it is corrupt`), Damaged, nil},
	{regexp.MustCompile(`nothing says which cluster this broker is of`), Damaged, func(m *Machine, _ []string) {
		m.removeStore(nil)
		for _, d := range m.LogDisks() {
			d.Delete(d.Dir() + "/enrolment")
		}
	}},
	{regexp.MustCompile(`(?:` + unrecognized.String() + `|is in none of the others).* run 'ikada log forget-dir (\S+)`), Damaged, (*Machine).forgetDir},
	{regexp.MustCompile(`which was removed from the cluster; to join again`), leaving, func(m *Machine, _ []string) { m.Retired = true }},
}

// excuseUntilWhole lets the broker exit as the manual says for a harm, until the cluster is next found whole.
func (m *Machine) excuseUntilWhole(harm Harm) { m.past |= harm }

// Excuse is excuseUntilWhole for a harm that goes on until end is called.
func (m *Machine) Excuse(harm Harm) (end func()) {
	m.excuses = append(m.excuses, harm)
	return func() {
		i := slices.Index(m.excuses, harm)
		m.excuses = slices.Delete(m.excuses, i, i+1)
		m.excuseUntilWhole(harm)
	}
}

// Harms returns what may make the broker exit.
func (m *Machine) Harms() Harm {
	harms := m.past
	for _, harm := range m.excuses {
		harms |= harm
	}
	return harms
}

// HasClone reports whether a copy of the machine may be running.
func (m *Machine) HasClone() bool { return slices.Contains(m.excuses, Cloned) }

// followAdvice does what the manual says when a broker has exited with this error. It returns false, and does
// nothing, if nothing has happened that explains the error.
func (m *Machine) followAdvice(err error) bool {
	harms := m.Harms()
	if m.Leaving {
		harms |= leaving
	}

	for _, a := range manual {
		match := a.message.FindStringSubmatch(err.Error())
		if match == nil || a.after&harms == 0 {
			continue
		}
		m.w.Count("exit: " + a.message.String())
		switch {
		case m.IsClone:
			m.Retired = true
		case a.follow != nil && !slices.ContainsFunc(m.Disks, func(d *Disk) bool { return d.Unmounted }):
			a.follow(m, match)
		}
		return true
	}
	return false
}

func (m *Machine) removeStore([]string) {
	m.w.Note("the operator moves the metadata store of %s away", m)
	m.LoseStore()
}

func (m *Machine) forgetDir(match []string) {
	machine, node := m.commandLine()
	err := recovery.ForgetDir(machine, raftfsm.MemoryBackend(), node, match[1])
	m.w.Note("the operator gives up %s of %s: %v", match[1], m, err)
	m.w.Require(err == nil || vfs.IsOutOfSpace(err), "the advice of an error does not work", "%v", err)
}

// giveUpDirectory does what health advises for a directory that the broker does not recognize, though its disk is mounted.
func (p *Process) giveUpDirectory(line string) {
	sched.Enter(0)
	for _, d := range p.Disks {
		for strings.Contains(line, `"dir": "`+d.Dir()) && !p.ended && !p.IsClone {
			if time.Sleep(time.Second); !p.ended && !slices.ContainsFunc(p.Disks, func(d *Disk) bool { return d.Unmounted }) {
				restart := p.Kill()
				p.forgetDir([]string{"", d.Dir()})
				restart()
			}
		}
	}
}

// commandLine returns what a command runs on that the operator starts on the machine, while its broker is down.
func (m *Machine) commandLine() (env.Env, config.Node) {
	settings, err := config.Load(config.Sources{Overrides: m.settings()})
	must(err)
	return env.Env{FS: (&Process{Machine: m}).mount(), Rand: env.SeededRand(m.w.Random.Uint64())}, settings.Node()
}
