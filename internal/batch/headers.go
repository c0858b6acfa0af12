package batch

import "encoding/binary"

// SetHeaders replaces the record's headers with the given ones, each as a name and then a value.
func (r *Record) SetHeaders(namesAndValues ...string) {
	r.headers = binary.AppendVarint(nil, int64(len(namesAndValues)/2))
	for _, text := range namesAndValues {
		r.headers = append(binary.AppendVarint(r.headers, int64(len(text))), text...)
	}
}
