package output

import (
	"fmt"
	"io"

	"github.com/schollz/progressbar/v3"
)

// Copy is how far the copying of one replica has got.
type Copy struct{ Bytes, Copied int64 }

// Progress draws one bar for the copies, named by K, that a command waits for. It draws nothing unless
// it has a terminal, and a failure to draw does not fail the command.
type Progress[K comparable] struct {
	out      io.Writer
	terminal bool
	bar      *progressbar.ProgressBar // nil until there is something to wait for
	// sizes has every copy seen so far, including those that are done.
	sizes map[K]int64
}

// NewProgress returns a Progress that has drawn nothing yet.
func NewProgress[K comparable](out io.Writer, terminal bool) *Progress[K] {
	return &Progress[K]{out: out, terminal: terminal, sizes: map[K]int64{}}
}

// Show updates the bar from the copies that are not done.
func (p *Progress[K]) Show(pending map[K]Copy) {
	if !p.terminal || len(pending) == 0 {
		return
	}
	// Each copy counts for one byte more, so that the bar is not full before the last has ended.
	var total, left int64
	for key, c := range pending {
		p.sizes[key] = c.Bytes + 1
		left += max(c.Bytes-c.Copied, 0) + 1
	}
	for _, size := range p.sizes {
		total += size
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.out), progressbar.OptionSetWidth(20))
	}
	if total > p.bar.GetMax64() { // lowered to where the bar stands, it would end
		p.bar.ChangeMax64(total)
	}
	_ = p.bar.Set64(total - left)
	p.bar.Describe(fmt.Sprintf("%d/%d moved, %s to go", len(p.sizes)-len(pending), len(p.sizes), Bytes(left-int64(len(pending)))))
}

// Finish shows that every copy is done.
func (p *Progress[K]) Finish() {
	if p.bar != nil {
		p.bar.Describe(fmt.Sprintf("%d/%[1]d moved", len(p.sizes)))
		_ = p.bar.Finish()
	}
}

// Close ends the bar's line. A later Show starts another.
func (p *Progress[K]) Close() {
	if p.bar != nil {
		_, _ = fmt.Fprintln(p.out)
		p.bar = nil
	}
}
