package batch

import "encoding/binary"

// SetHeaders replaces the record's headers with the given ones, each as a name and then a value.
func (r *Record) SetHeaders(namesAndValues ...string) {
	r.headers = binary.AppendVarint(nil, int64(len(namesAndValues)/2))
	for _, text := range namesAndValues {
		r.headers = append(binary.AppendVarint(r.headers, int64(len(text))), text...)
	}
}

// shortenHeaders encodes the headers anew if they have a varint that is too long for Java. Earlier releases
// accepted those.
func (r *Record) shortenHeaders() {
	if skipHeaders(r.headers, 0, intBits) == len(r.headers) {
		return
	}
	count, _ := varint(r.headers, 0, longBits)
	short := binary.AppendVarint(nil, count)
	for name, value := range r.Headers {
		short = append(appendFieldSize(short, name), name...)
		short = append(appendFieldSize(short, value), value...)
	}
	r.headers = short
}
