package audit

// Filter selects events. Its zero value selects all.
type Filter struct {
	Since Time `json:"since,omitempty"`
	// User is a principal, with or without "User:".
	User string `json:"user,omitempty"`
	// Resource is a resource's name, TYPE:NAME, or TYPE: for every resource of a type.
	Resource string `json:"resource,omitempty"`
}

// Matcher returns a function that reports whether the filter selects an event.
func (f Filter) Matcher() func(*Event) bool {
	user, principal := printable(f.User, maxNameBytes), printable("User:"+f.User, maxNameBytes)
	resource := printable(f.Resource, maxNameBytes)
	return func(e *Event) bool {
		return e.Time >= f.Since &&
			(user == "" || e.User == user || e.User == principal) &&
			(resource == "" || resource == e.Name || resource == e.Type+":"+e.Name || resource == e.Type+":")
	}
}
