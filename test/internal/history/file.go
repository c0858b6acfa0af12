package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// Writer appends events to a file. It is safe for concurrent use.
type Writer struct {
	mu     sync.Mutex
	file   *os.File
	buffer *bufio.Writer
	err    error
}

// Create starts a history.
func Create(path string) (*Writer, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return &Writer{file: file, buffer: bufio.NewWriterSize(file, 64<<10)}, nil
}

// Add stamps an event with the time and appends it. If writing fails, Close returns the error.
func (w *Writer) Add(e Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e.Time = time.Now().UTC()
	if w.err == nil {
		w.err = json.NewEncoder(w.buffer).Encode(e)
	}
}

// Close completes the file.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.err, w.buffer.Flush(), w.file.Close())
}

// Scan visits the events of a history's file in order.
func Scan(path string, visit func(Event)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	decoder := json.NewDecoder(bufio.NewReaderSize(file, 1<<20))
	decoder.DisallowUnknownFields()
	for line := 1; ; line++ {
		var e Event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s, line %d: %w", path, line, err)
		}
		visit(e)
	}
}
