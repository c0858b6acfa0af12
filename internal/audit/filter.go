package audit

import (
	"fmt"
	"strings"
)

// Filter selects events. Its zero value selects all.
type Filter struct {
	Since Time `json:"since,omitempty"`
	// User is a principal, with or without "User:".
	User string `json:"user,omitempty"`
	// Resource is a resource's name, TYPE:NAME, or TYPE: for every resource of a type.
	Resource string `json:"resource,omitempty"`
}

// resourceTypes includes one that only an ACL can be for.
var resourceTypes = []string{Topic, Group, Transaction, User, Quota, Broker, Logger, Link, Backup, Cluster, "delegation-token"}

var withoutSeparators = strings.NewReplacer("-", "", "_", "")

// Normalized spells the types in a filter that a person has typed as events do. It refuses an unknown type of
// resource, which would select nothing.
func (f Filter) Normalized() (Filter, error) {
	if kind, name, found := strings.Cut(f.User, ":"); found && strings.EqualFold(kind, "User") {
		f.User = "User:" + name
	}
	kind, name, found := strings.Cut(f.Resource, ":")
	if !found {
		return f, nil
	}
	for _, known := range resourceTypes {
		if strings.EqualFold(withoutSeparators.Replace(kind), withoutSeparators.Replace(known)) {
			f.Resource = known + ":" + name
			return f, nil
		}
	}
	return f, fmt.Errorf("%.100q is no type of resource; the types are %s. A name that has a colon needs its type before it",
		kind, strings.Join(resourceTypes, ", "))
}

// Matcher returns a function that reports whether the filter selects an event.
func (f Filter) Matcher() func(*Event) bool {
	user, principal := printable(f.User, maxNameBytes), printable("User:"+f.User, maxNameBytes)
	resource := printable(f.Resource, maxNameBytes)
	return func(e *Event) bool {
		return e.Time >= f.Since &&
			(user == "" || e.User == user || e.User == principal) &&
			(resource == "" || resource == e.Name || resource == e.Type+":"+e.Name || resource == e.Type+":" || resource == e.Type && e.Name == "")
	}
}
