package zerocopy

// Records is a range of a log file that holds whole record batches. storage.Slice implements it.
type Records interface {
	// Len is the size in bytes.
	Len() int
	// ReadPart fills dst with the bytes that begin at position from within the range.
	ReadPart(dst []byte, from int) error
	// InMemory returns the bytes if they are not in a file, as after a read from an object store, and otherwise nil.
	InMemory() []byte
	// Descriptor locates the range for sendfile. It reports false if the range must be copied.
	Descriptor() (fd int, position int64, ok bool)
	// OnSendfileError says that sendfile failed on the range, although it could then be copied.
	OnSendfileError(error)
	// Release lets the file be closed or deleted. It is called exactly once.
	Release()
}

// box holds a value of R behind a pointer. Converting the value itself to an interface would
// allocate for every range, whereas a box is reused along with its Message.
type box[R Records] struct {
	records R
	full    bool
}

// boxIn puts records in old if that is an empty box of the right type, and otherwise in a new one.
func boxIn[R Records](old Records, records R) Records {
	b, reusable := old.(*box[R])
	if !reusable {
		b = new(box[R])
	}
	b.records, b.full = records, true
	return b
}

func (b *box[R]) Len() int                            { return b.records.Len() }
func (b *box[R]) ReadPart(dst []byte, from int) error { return b.records.ReadPart(dst, from) }
func (b *box[R]) InMemory() []byte                    { return b.records.InMemory() }
func (b *box[R]) Descriptor() (int, int64, bool)      { return b.records.Descriptor() }
func (b *box[R]) OnSendfileError(err error)           { b.records.OnSendfileError(err) }

// Release empties the box. It may be repeated.
func (b *box[R]) Release() {
	if b.full {
		b.records.Release()
		*b = box[R]{}
	}
}
