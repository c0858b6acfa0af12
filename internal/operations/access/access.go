// Package access administers who may use a cluster, and how much: users, ACLs and quotas.
package access

// Spelling turns the JSON name of a request's field into what the user has typed for it, such as a flag.
// Errors use it to say which field to change.
type Spelling func(field string) string

// AsJSON is the Spelling for a caller that uses the JSON names.
func AsJSON(field string) string { return field }
